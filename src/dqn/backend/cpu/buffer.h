#pragma once

#include <cstdlib>
#include <memory>
#include <new>

#include "dqn/base/system.h"

namespace dqn::cpu {

// Aligned working memory that only grows, and is never cleared.
template <class T>
class Buffer {
 public:
  // Room for `count` items. Growing loses the contents.
  T* Reserve(size_t count) {
    if (count <= capacity_) return data();
    capacity_ = capacity_ == 0 ? count : count + count / 4;
    const size_t needed = capacity_ * sizeof(T);
    const size_t alignment = needed >= kHugePageBytes / 2 ? kHugePageBytes : 64;
    const size_t bytes = (needed + alignment - 1) / alignment * alignment;
    items_.reset(static_cast<T*>(std::aligned_alloc(alignment, bytes)));
    if (!items_) throw std::bad_alloc();
    if (alignment == kHugePageBytes) AdviseHugePages(data(), bytes);
    return data();
  }

  T* data() { return items_.get(); }
  const T* data() const { return items_.get(); }

 private:
  struct Free {
    void operator()(T* items) const { std::free(items); }
  };

  std::unique_ptr<T, Free> items_;
  size_t capacity_ = 0;
};

}  // namespace dqn::cpu
