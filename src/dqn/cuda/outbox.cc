#include "dqn/cuda/outbox.h"

#include <algorithm>

namespace dqn::cuda {
namespace {

constexpr size_t kBlockWords = 1 << 18;  // 4 MB
constexpr size_t kUsualBlocks = 4;

}  // namespace

void* Outbox::TakeWords(size_t words) {
  for (;; ++block_, used_words_ = 0) {
    if (block_ == blocks_.size()) {
      const size_t size = std::max(words, kBlockWords);
      blocks_.push_back({{device_, size, Place::kPinned}, size});
    }
    if (used_words_ + words > blocks_[block_].words) continue;
    used_words_ += words;
    return blocks_[block_].memory.data() + (used_words_ - words);
  }
}

std::span<uint8_t> Outbox::Post(void* to, size_t bytes) {
  void* from = TakeWords(WordsFor(bytes));
  parcels_.push_back(
      {static_cast<Word*>(to), static_cast<Word*>(from), static_cast<int>(WordsFor(bytes))});
  return {static_cast<uint8_t*>(from), bytes};
}

void Outbox::Send() {
  auto* list = Take<Parcel>(parcels_.size());
  std::ranges::copy(parcels_, list);
  device_.Ahead([&] {
    device_.Launch(static_cast<int>(parcels_.size()) * Deliver::kCarriers, Deliver{list});
  });
  parcels_.clear();
}

bool Outbox::full() const { return block_ >= kUsualBlocks; }

}  // namespace dqn::cuda
