#include "dqn/replay/frame_store.h"

#include <lz4.h>

#include <algorithm>

#include "dqn/base/error.h"
#include "dqn/base/options.h"

namespace dqn {

void FrameStore::Append(std::span<const uint8_t> frame) {
  const char* pixels = reinterpret_cast<const char*>(frame.data());
  if (end_++ % kBlockFrames == 0) {
    if (!blocks_.empty()) blocks_.back().data.shrink_to_fit();
    blocks_.push_back({{pixels, pixels + frame_bytes_}, {frame_bytes_}});
    bytes_ += blocks_.back().bytes();
    return;
  }
  Block& block = blocks_.back();
  int size = frame_bytes_;
  if (!raw()) {
    scratch_.resize(LZ4_compressBound(frame_bytes_));
    LZ4_stream_t stream;
    LZ4_initStream(&stream, sizeof(stream));
    LZ4_loadDict(&stream, block.data.data(), frame_bytes_);
    size = LZ4_compress_fast_continue(&stream, pixels, scratch_.data(), frame_bytes_,
                                      static_cast<int>(scratch_.size()), 1);
    pixels = scratch_.data();
  }
  bytes_ -= block.bytes();
  block.data.insert(block.data.end(), pixels, pixels + size);
  block.ends.push_back(static_cast<int32_t>(block.data.size()));
  bytes_ += block.bytes();
}

void FrameStore::DropBefore(int64_t index) {
  for (; begin() + kBlockFrames <= index; ++first_block_) {
    bytes_ -= blocks_.front().bytes();
    blocks_.pop_front();
  }
}

const uint8_t* FrameStore::Read(int64_t index, std::span<uint8_t> scratch) const {
  const Block& block = blocks_[index / kBlockFrames - first_block_];
  const int64_t place = index % kBlockFrames;
  const char* key = block.data.data();
  if (place == 0 || raw()) return reinterpret_cast<const uint8_t*>(key + place * frame_bytes_);
  const int size = LZ4_decompress_safe_usingDict(
      key + block.ends[place - 1], reinterpret_cast<char*>(scratch.data()),
      block.ends[place] - block.ends[place - 1], frame_bytes_, key, frame_bytes_);
  if (size != frame_bytes_) throw Error("frame {} of the replay is damaged", index);
  return scratch.data();
}

void FrameStore::Prefetch(int64_t index) const {
  constexpr int kCacheLineBytes = 64;
  if (raw()) return;
  const Block& block = blocks_[index / kBlockFrames - first_block_];
  const int64_t place = index % kBlockFrames;
  const auto fetch = [&](int begin, int end) {
    for (int at = begin; at < end; at += kCacheLineBytes) __builtin_prefetch(&block.data[at], 0, 2);
  };
  fetch(0, frame_bytes_);
  if (place > 0) fetch(block.ends[place - 1], block.ends[place]);
}

void FrameStore::State(Archive& archive) {
  archive("first_block", first_block_);
  archive("end", end_);
  Archive::Require(end_ >= 0 && end_ <= 4 * static_cast<int64_t>(kMaxSteps) && first_block_ >= 0 &&
                       first_block_ <= end_ / kBlockFrames,
                   "end");
  if (archive.loading()) blocks_.clear();
  bytes_ = 0;
  for (int64_t first = begin(); first < end_; first += kBlockFrames) {
    Block& block =
        archive.loading() ? blocks_.emplace_back() : blocks_[(first - begin()) / kBlockFrames];
    archive("data", block.data);
    archive("ends", block.ends);
    CheckLoaded(block, std::min<int64_t>(kBlockFrames, end_ - first));
    bytes_ += block.bytes();
  }
}

void FrameStore::CheckLoaded(const Block& block, int64_t frames) const {
  Archive::Require(std::ssize(block.ends) == frames && block.ends.front() == frame_bytes_ &&
                       std::ranges::is_sorted(block.ends) &&
                       block.ends.back() == std::ssize(block.data) &&
                       (!raw() || block.ends.back() == frames * frame_bytes_),
                   "ends");
}

}  // namespace dqn
