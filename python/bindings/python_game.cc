#include "dqn/base/json.h"
#include "dqn/env/game.h"
#include "support.h"

namespace dqn::python {
namespace {

// The buffer protocol is several times faster than a conversion to nb::ndarray.
class Bytes {
 public:
  explicit Bytes(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_C_CONTIGUOUS) != 0) {
      throw nb::python_error();
    }
  }
  ~Bytes() { PyBuffer_Release(&buffer_); }

  bool holds_floats() const { return buffer_.itemsize == sizeof(float); }

  template <class T>
  std::span<const T> CopyTo(std::vector<T>& values) const {
    values.resize(buffer_.len / sizeof(T));
    std::copy_n(static_cast<const char*>(buffer_.buf), values.size() * sizeof(T),
                reinterpret_cast<char*>(values.data()));
    return values;
  }

 private:
  Py_buffer buffer_{};
};

// Around a dqn._instances.Lease.
class PythonGame final : public Game {
 public:
  PythonGame(GameSpec spec, nb::object player, bool in_other_process)
      : spec_(std::move(spec)),
        player_(std::move(player)),
        step_(player_.attr("step")),
        sharing_reason_(nb::cast<std::string>(player_.attr("sharing_reason"))),
        announce_(in_other_process) {}

  ~PythonGame() override {
    const InterruptibleCall call;
    const nb::gil_scoped_acquire gil;
    const nb::error_scope keep_pending_error;
    if (!nb::steal(PyObject_CallMethod(player_.ptr(), "close", nullptr))) {
      PyErr_WriteUnraisable(player_.ptr());
    }
    step_.reset();
    player_.reset();
  }

  GameSpec spec() const override { return spec_; }

  void Reset(uint64_t seed) override {
    InPython([&] {
      const nb::object seen = player_.attr("reset")(seed >> 33);  // Some seed only with 31 bits.
      observation_.Read(seen[0], seen[1]);
    });
  }

  void BeginStep(int action) override {
    if (announce_) InPython([&] { player_.attr("begin_step")(action); });
  }

  Outcome Step(int action) override {
    return InPython([&] {
      const nb::object result = step_(action);
      if (result.is_none()) return Outcome{.truncated = true, .discarded = true};
      const auto seen = nb::cast<nb::tuple>(result);
      observation_.Read(seen[0], seen[1]);
      return Outcome{static_cast<float>(nb::cast<double>(seen[2])), nb::cast<bool>(seen[3]),
                     nb::cast<bool>(seen[4])};
    });
  }

  Observation Observe() override { return observation_.view(); }

  std::string GetSharingReason() const override { return sharing_reason_; }

  Picture Render() override {
    return InPython([&] {
      const nb::object drawn = player_.attr("render")();
      if (drawn.is_none()) return Picture();
      const auto rgb = nb::cast<Input<uint8_t>>(drawn);
      return Picture{static_cast<int>(rgb.shape(0)),
                     static_cast<int>(rgb.shape(1)),
                     {rgb.data(), rgb.data() + rgb.size()}};
    });
  }

 private:
  GameSpec spec_;
  nb::object player_, step_;
  std::string sharing_reason_;
  bool announce_;
  HeldObservation observation_;
};

// `description` is from Sources.describe.
GameSpec ReadGameSpec(const Json& description, bool detect_images) {
  const std::string spaces = description.at(detect_images ? "spaces" : "plain_spaces");
  // Many environments must stay on one thread, and the GIL would let only one run anyway.
  return {.name = description.at("name"),
          .spaces = Spaces::FromJson(spaces),
          .thread_safe = false,
          .signature = description.at("signature")};
}

EnvId IdentifyEnv(const Json& description, const Settings& settings) {
  const auto given = settings.find("detect_images");
  const bool detect_images = given == settings.end() || given->second == "true";
  EnvId id = IdOf(ReadGameSpec(description, detect_images), settings);
  id.inapplicable.erase("env_processes");
  id.inapplicable["life_loss_terminal"] = "Gymnasium's environments report no lives";
  const bool has_detected_images = description.at("spaces") != description.at("plain_spaces");
  if (has_detected_images) {
    id.defaults["detect_images"] = "true";
    id.inapplicable.erase("detect_images");
  } else {
    id.inapplicable["detect_images"] = "it changes nothing for this observation space";
  }
  if (description.at("is_stacked")) id.defaults["stack_frames"] = "1";
  if (const int pixel_max = description.at("pixel_max");
      pixel_max > 0 && (detect_images || !has_detected_images)) {
    id.defaults["pixel_max"] = std::to_string(pixel_max);
  }
  // The environment enforces its own time limit; ours must only not come first.
  if (const int64_t limit = description.at("max_episode_steps");
      limit > EnvOptions().max_game_frames) {
    id.defaults["max_game_frames"] = std::to_string(std::min<int64_t>(limit, kMaxSteps));
  }
  id.specialize = [description](const Settings& other) { return IdentifyEnv(description, other); };
  return id;
}

}  // namespace

void HeldObservation::Read(nb::handle fields, nb::handle mask) {
  const auto arrays = nb::cast<nb::list>(fields);
  images_.resize(arrays.size());
  numbers_.resize(arrays.size());
  view_.fields.clear();
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Bytes bytes(arrays[i]);
    if (bytes.holds_floats()) {
      view_.fields.emplace_back(bytes.CopyTo(numbers_[i]));
    } else {
      view_.fields.emplace_back(bytes.CopyTo(images_[i]));
    }
  }
  view_.mask = mask.is_none() ? std::span<const uint8_t>() : Bytes(mask).CopyTo(mask_);
}

cli::GymnasiumEnvs GymnasiumOf(nb::handle sources) {
  return [sources](const std::string& id) {
    const Json description =
        Json::parse(InPython([&] { return nb::cast<std::string>(sources.attr("describe")(id)); }));
    const auto identify = [description](const std::string& /*typed*/) {
      return IdentifyEnv(description, {});
    };
    const auto make = [sources, description](const EnvOptions& options) {
      const GameSpec spec = ReadGameSpec(description, options.detect_images);
      const auto acquire = [&] {
        return std::make_unique<PythonGame>(
            spec, sources.attr("acquire")(spec.name, options.detect_images, options.env_processes),
            options.env_processes);
      };
      return EnvironmentOf(InPython(acquire), options);
    };
    return EnvCatalog{identify, make};
  };
}

}  // namespace dqn::python
