#include "dqn/policy/safetensors.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "dqn/base/error.h"

namespace dqn {
namespace {

using Json = nlohmann::json;

constexpr char kMetadataKey[] = "__metadata__";
constexpr uint64_t kMaxHeaderBytes = 1 << 20;

// A JSON fraction would be converted without a check of its range.
int64_t Count(const Json& number) {
  if (!number.is_number_unsigned()) throw InputError("its header has a size that is not a count");
  return number.get<int64_t>();
}

Tensor ParseTensor(const Json& entry, std::string_view data) {
  const uint64_t begin = Count(entry.at("data_offsets").at(0));
  const uint64_t end = Count(entry.at("data_offsets").at(1));
  if (begin > end || end > data.size()) {
    throw InputError("it is cut short, or its header is damaged");
  }
  Tensor tensor{entry.at("dtype").get<std::string>(), {}, data.substr(begin, end - begin)};
  for (const Json& size : entry.at("shape")) tensor.shape.push_back(Count(size));
  return tensor;
}

}  // namespace

std::string SerializeTensors(const TensorFile& file) {
  Json header = {{kMetadataKey, file.metadata}};
  std::string data;
  for (const auto& [name, tensor] : file.tensors) {
    header[name] = {{"dtype", tensor.dtype},
                    {"shape", tensor.shape},
                    {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
    data += tensor.bytes;
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text + data;
}

TensorFile ParseTensors(std::string_view bytes) {
  uint64_t length = 0;
  if (bytes.size() < sizeof(length)) throw InputError("it is too short to be a safetensors file");
  std::memcpy(&length, bytes.data(), sizeof(length));
  bytes.remove_prefix(sizeof(length));
  if (length > bytes.size() || length > kMaxHeaderBytes) {
    throw InputError("it is cut short, or is not a safetensors file");
  }
  try {
    const Json header = Json::parse(bytes.substr(0, length));
    TensorFile file;
    for (const auto& [name, entry] : header.items()) {
      if (name == kMetadataKey) {
        entry.get_to(file.metadata);
      } else {
        file.tensors[name] = ParseTensor(entry, bytes.substr(length));
      }
    }
    return file;
  } catch (const Json::exception&) {
    throw InputError("its safetensors header is damaged");
  }
}

}  // namespace dqn
