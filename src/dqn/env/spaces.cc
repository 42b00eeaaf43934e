#include "dqn/env/spaces.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "dqn/base/error.h"

namespace dqn {

NLOHMANN_JSON_SERIALIZE_ENUM(Field::Kind, {{Field::Kind::kVector, "vector"},
                                           {Field::Kind::kImage, "image"},
                                           {Field::Kind::kDiscrete, "discrete"}})

static void to_json(nlohmann::json& json, const Choices& choices) {
  json = {{"shape", choices.shape}, {"sizes", choices.sizes}, {"starts", choices.starts}};
}

static void from_json(const nlohmann::json& json, Choices& choices) {
  const auto read_integers = [&](const char* key) {
    // A fraction or a huge number would be converted without a check.
    for (const nlohmann::json& value : json.at(key)) {
      if (value.is_number_float() || std::abs(value.get<double>()) > 2e9) {
        throw InputError("a space has a size or a start of {}, which is out of range",
                         value.dump());
      }
    }
    return json.at(key).get<std::vector<int>>();
  };
  choices = {read_integers("shape"), read_integers("sizes"), read_integers("starts")};
}

// Checkpoints compare this text, so the optional members are written only where they are set.
static void to_json(nlohmann::json& json, const Field& field) {
  json = {{"path", field.path},
          {"kind", field.kind},
          {"items", field.items},
          {"channels_first", field.channels_first}};
  if (!field.axes.empty()) json["axes"] = field.axes;
  if (!field.low.empty()) json.update({{"low", field.low}, {"high", field.high}});
}

static void from_json(const nlohmann::json& json, Field& field) {
  json.at("path").get_to(field.path);
  json.at("kind").get_to(field.kind);
  json.at("items").get_to(field.items);
  json.at("channels_first").get_to(field.channels_first);
  field.axes = json.value("axes", "");
  field.low = json.value("low", std::vector<float>());
  field.high = json.value("high", std::vector<float>());
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Spaces, observation, action, masked)

namespace {

constexpr int kMaxWhole = 1 << 23;  // Whole numbers travel as floats.

// In doubles, which cannot overflow. 0 if any factor is not positive.
double Product(const std::vector<int>& factors) {
  double product = 1;
  for (const int factor : factors) product = factor > 0 ? product * factor : 0;
  return product;
}

void CheckChoices(const Choices& choices, const std::string& name) {
  const auto small = [](int value) { return value >= -kMaxWhole && value <= kMaxWhole; };
  if (Product(choices.shape) != static_cast<double>(choices.sizes.size()) ||
      choices.starts.size() != choices.sizes.size() || Product(choices.sizes) == 0 ||
      choices.sizes.empty() || !std::ranges::all_of(choices.starts, small)) {
    throw InputError("{} needs a positive size, and a start within {}, for each item", name,
                     kMaxWhole);
  }
}

void RequireWithin(double count, int limit, const char* what) {
  if (count > limit) throw InputError("there are {:g} {}; the limit is {}", count, what, limit);
}

void CheckImage(const Field& image) {
  const size_t axis_count = image.items.shape.size();
  const Names stack_layouts = {"FHW", "FHWC", "FCHW", "HWFC"};
  const bool is_frame = axis_count == 3 || (axis_count == 2 && !image.channels_first);
  const bool is_stack =
      std::ranges::contains(stack_layouts, image.axes) && image.axes.size() == axis_count;
  if (!(image.axes.empty() ? is_frame : is_stack) ||
      std::max(image.height(), image.width()) > Spaces::kMaxImageSide) {
    throw InputError(
        "{} has the shape [{}]; an image has 2 or 3 axes, or those that `axes` names ({}), and "
        "sides of up to {}",
        image.name(), fmt::join(image.items.shape, ", "), fmt::join(stack_layouts, ", "),
        Spaces::kMaxImageSide);
  }
  RequireWithin(Product(image.items.shape) / image.height() / image.width(), Spaces::kMaxPlanes,
                "image channels");
  if (image.low.empty() && image.high.empty()) return;
  const auto is_range = [](float low, float high) {
    return std::isnormal(high - low) && low < high;
  };
  if (std::ssize(image.low) != image.channels() ||
      !std::ranges::equal(image.low, image.high, is_range)) {
    throw InputError("{} needs a finite low below a finite high for each of its {} channels",
                     image.name(), image.channels());
  }
}

}  // namespace

int Choices::combinations() const { return static_cast<int>(Product(sizes)); }

std::vector<int> Choices::Combination(int index) const {
  std::vector<int> values(sizes.size());
  for (size_t i = sizes.size(); i-- > 0; index /= sizes[i]) {
    values[i] = starts[i] + index % sizes[i];
  }
  return values;
}

Names Choices::CombinationNames() const {
  Names names;
  for (int i = 0; i < combinations(); ++i) {
    names.push_back(fmt::to_string(fmt::join(Combination(i), "_")));
  }
  return names;
}

std::string Field::name() const {
  std::string name = "observation";
  for (const std::string& key : path) name += '[' + Quoted(key) + ']';
  return name;
}

int64_t Field::size() const { return static_cast<int64_t>(Product(items.shape)); }

int Field::pixel_stride() const {
  int stride = 1;
  for (const int side : std::span(items.shape).subspan(height_axis() + 2)) stride *= side;
  return stride;
}

bool Field::is_rgb() const {
  if (axes.empty()) return channels() == 3;
  return axes.contains('C') && items.shape[axes.find('C')] == 3;
}

void Spaces::Check() const {
  CheckChoices(action, "the action");
  RequireWithin(Product(action.sizes), kMaxActions, "actions, counting each combination");
  if (observation.empty()) throw InputError("the observation is empty");
  double features = 0;
  double planes = 0;
  for (const Field& field : observation) {
    if (Product(field.items.shape) == 0) throw InputError("{} is empty", field.name());
    if (field.kind == Field::Kind::kImage) {
      CheckImage(field);
      planes += field.channels();
    } else if (field.kind == Field::Kind::kDiscrete) {
      CheckChoices(field.items, field.name());
      for (const int size : field.items.sizes) features += size;
    } else {
      features += Product(field.items.shape);
    }
  }
  RequireWithin(features, kMaxFeatures, "features, counting each value of a discrete one");
  RequireWithin(planes, kMaxPlanes, "image channels");
}

std::string Spaces::ToJson() const { return nlohmann::json(*this).dump(); }

Spaces Spaces::FromJson(std::string_view json) {
  using Json = nlohmann::json;
  Spaces spaces;
  try {
    Json::parse(json).get_to(spaces);
  } catch (const Json::exception&) {
    throw InputError("the description of the observations and actions is damaged");
  }
  spaces.Check();
  return spaces;
}

}  // namespace dqn
