#pragma once

#include <vector>

#include "dqn/cuda/device.h"

namespace dqn::cuda {

// Pinned memory that the device reads and writes in its own time, so that the host can queue one
// update after another without waiting. One kernel delivers all that an update needs, where a copy
// for each piece would take longer to start than to run.
class Outbox {
 public:
  explicit Outbox(Device& device) : device_(device) {}

  // Room that stays untouched until Recycle.
  template <class T>
  T* Take(size_t count) {
    return static_cast<T*>(TakeWords(WordsFor(count * sizeof(T))));
  }

  // Room for bytes that Send will bring to `to`, which must hold them in whole Words. They may
  // arrive while the last graph runs.
  std::span<uint8_t> Post(void* to, size_t bytes);
  void Send();

  // Whether it is time to wait for the device, and then to Recycle.
  bool full() const;
  void Recycle() { block_ = used_words_ = 0; }

 private:
  struct Block {
    Memory<Word> memory;
    size_t words;
  };

  void* TakeWords(size_t words);

  Device& device_;
  std::vector<Block> blocks_;
  size_t block_ = 0;
  size_t used_words_ = 0;  // Of that block.
  std::vector<Parcel> parcels_;
};

}  // namespace dqn::cuda
