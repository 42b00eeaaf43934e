#include "dqn/cuda/frame_cache.h"

#include <utility>

#include "dqn/base/error.h"

namespace dqn::cuda {

FrameCache::FrameCache(Device& device, size_t frame_bytes)
    : device_(device), frame_bytes_(frame_bytes), black_frame_(device, frame_bytes) {
  const std::vector<uint8_t> zeros(frame_bytes);
  device.Copy(black_frame_.data(), zeros.data(), frame_bytes);
  device.Wait();
}

void FrameCache::Keep(const FrameSource& source) {
  const size_t count = source.ring_frames();
  if (count == 0) return;
  try {
    Memory<Word> frames(device_, count * frame_words());
    rings_[&source] = {frames, std::vector(count, kBlackFrame)};
  } catch (const InputError& error) {
    throw InputError("{}. The replay takes {} bytes a step there; lower replay_capacity",
                     error.what(), frame_bytes_);
  }
}

void FrameCache::Bring(const Stacks& stacks, Word* loose, Outbox& outbox,
                       const uint8_t** addresses) {
  const auto kept = rings_.find(stacks.source);
  for (size_t i = 0; i < stacks.frames.size(); ++i) {
    const FrameId id = stacks.frames[i];
    if (id == kBlackFrame) {
      addresses[i] = black_frame_.data();
      continue;
    }
    Word* place = loose + i * frame_words();
    bool missing = true;
    if (kept != rings_.end()) {
      Ring& ring = kept->second;
      const size_t slot = id % ring.ids.size();
      place = ring.frames.data() + slot * frame_words();
      missing = std::exchange(ring.ids[slot], id) != id;
    }
    addresses[i] = reinterpret_cast<const uint8_t*>(place);
    if (missing) stacks.source->CopyTo(id, outbox.Post(place, frame_bytes_));
  }
}

}  // namespace dqn::cuda
