// The safetensors container: an 8-byte length, a JSON header, and then raw arrays.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace dqn {

struct Tensor {
  std::string dtype;
  std::vector<int64_t> shape;
  std::string_view bytes;  // Someone else's memory.
};

struct TensorFile {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

std::string SerializeTensors(const TensorFile& file);

// The tensors point into `bytes`. Their shapes are as the file claims: the caller checks them.
TensorFile ParseTensors(std::string_view bytes);

}  // namespace dqn
