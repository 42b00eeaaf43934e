#include "dqn/base/batch.h"

#include "dqn/base/system.h"

namespace dqn {

std::vector<uint8_t> Stacks::Bytes(FrameShape shape) const {
  std::vector<uint8_t> bytes;
  bytes.reserve(frames.size() * shape.bytes());
  AdviseHugePages(bytes.data(), bytes.capacity());  // Page faults cost more than the decoding.
  bytes.resize(frames.size() * shape.bytes());
  for (size_t i = 0; i < frames.size(); ++i) {
    source->CopyTo(frames[i], {&bytes[i * shape.bytes()], shape.bytes()});
  }
  return bytes;
}

}  // namespace dqn
