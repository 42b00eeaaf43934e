// Policies and actors.
#include <mutex>

#include "dqn/base/error.h"
#include "dqn/policy/policy_actor.h"
#include "dqn/run/scoring.h"
#include "support.h"

namespace dqn::python {
namespace {

using BytesOrFloats = nb::ndarray<nb::ro, nb::c_contig>;

Observation::Data SliceArray(const BytesOrFloats& array, size_t first, size_t size) {
  if (array.itemsize() == 1) {
    return std::span(static_cast<const uint8_t*>(array.data()) + first, size);
  }
  return std::span(static_cast<const float*>(array.data()) + first, size);
}

// The planes that the policy's field `index` becomes, for each image of a batch.
nb::object EncodeImages(const Policy& policy, size_t index, const BytesOrFloats& images) {
  Encoder encoder(policy.spaces, policy.settings.env);
  const Field& field = policy.spaces.observation.at(index);
  const size_t count = images.size() / field.size();
  std::vector<uint8_t> planes(count * encoder.PlanesOf(field) * encoder.shape().plane_bytes());
  uint8_t* out = planes.data();
  for (size_t i = 0; i < count; ++i) {
    out = encoder.EncodeImage(index, SliceArray(images, i * field.size(), field.size()), out);
  }
  return ArrayOf(std::move(planes));
}

// Q-values for network inputs. `spaces` describes one frame of those, with images already resized.
class Inference {
 public:
  Inference(const Policy& policy, const std::string& spaces)
      : spaces_(Spaces::FromJson(spaces)),
        encoder_(spaces_, {.env = "", .screen = Screen::kColour, .frame_size = 0}),
        q_(policy) {}

  // Each array is [state][frame][item of its field].
  nb::object QValues(const std::vector<BytesOrFloats>& fields, size_t states) {
    std::vector<float> q;
    {
      const nb::gil_scoped_release release;
      const std::lock_guard lock(mutex_);
      constexpr size_t kStatesAtOnce = 64;
      for (size_t first = 0; first < states; first += kStatesAtOnce) {
        const std::vector<float> part =
            q_.QValues(Encode(fields, first, std::min(kStatesAtOnce, states - first)));
        q.append_range(part);
      }
    }
    return ArrayOf(std::move(q));
  }

  nb::object Activations(const Input<uint8_t>& states, int layer) {
    const std::lock_guard lock(mutex_);
    return ArrayOf(q_.Activations(SpanOf(states), layer));
  }

 private:
  std::span<const uint8_t> Encode(const std::vector<BytesOrFloats>& fields, size_t first,
                                  size_t states) {
    const StackShape& stack = q_.stack();
    if (fields.size() == 1 && fields[0].itemsize() == 1 &&
        spaces_.observation[0].size() ==
            static_cast<int64_t>(stack.frame.bytes())) {  // As it is already.
      return {static_cast<const uint8_t*>(fields[0].data()) + first * stack.bytes(),
              states * stack.bytes()};
    }
    if (encoder_.shape() != stack.frame) {
      throw InputError("the policy's frames contradict its spaces");
    }
    frames_.resize(states * stack.bytes());
    for (size_t frame = 0; frame < states * stack.frames; ++frame) {
      Observation observation;
      for (size_t i = 0; i < fields.size(); ++i) {
        const size_t size = spaces_.observation[i].size();
        const size_t at = (first * stack.frames + frame) * size;
        observation.fields.push_back(SliceArray(fields[i], at, size));
      }
      encoder_.Encode(observation, std::span(frames_).subspan(frame * stack.frame.bytes()));
    }
    return frames_;
  }

  Spaces spaces_;
  Encoder encoder_;
  QFunction q_;
  std::vector<uint8_t> frames_;
  std::mutex mutex_;
};

struct HeldActor {
  HeldActor(const Policy& policy, const std::string& spaces)
      : actor(policy, Spaces::FromJson(spaces)) {}

  int Act(nb::handle fields, nb::handle mask) {
    observation.Read(fields, mask);
    return actor.Act(observation.view());
  }

  PolicyActor actor;
  HeldObservation observation;
};

nb::dict Tensors(const Policy& policy) {
  nb::dict tensors;
  ForEachTensor(
      policy, [&](const std::string& name, const std::vector<int64_t>& shape, size_t first) {
        size_t size = 1;
        for (const int64_t side : shape) size *= side;
        tensors[name.c_str()] =
            CopyOf(std::span(policy.parameters).subspan(first, size)).attr("reshape")(shape);
      });
  return tensors;
}

}  // namespace

void BindPolicies(nb::module_& module) {
  module.attr("MAX_PLANES") = Spaces::kMaxPlanes;
  module.attr("MAX_GRID_AREA") = Spaces::kMaxGridArea;
  module.attr("INTERRUPT_SIGNAL") = StopSignals::GetInterruptSignal();
  module.def("get_forced_stop_signal", StopSignals::GetForcingSignal);

  nb::class_<FrameShape>(module, "FrameShape")
      .def_ro("height", &FrameShape::height)
      .def_ro("width", &FrameShape::width)
      .def_ro("planes", &FrameShape::planes)
      .def_ro("features", &FrameShape::features)
      .def_ro("mask_bytes", &FrameShape::mask_bytes);

  nb::class_<Layer>(module, "Layer")
      .def_ro("name", &Layer::name)
      .def_ro("dense", &Layer::dense)
      .def_ro("stride", &Layer::stride)
      .def_prop_ro(
          "padding",
          [](const Layer& layer) { return std::pair(layer.padding.height, layer.padding.width); })
      .def_prop_ro("output", [](const Layer& layer) {
        return std::pair(layer.output().height, layer.output().width);
      });

  nb::class_<Policy>(module, "Policy")
      .def_static(
          "load",
          [](const std::filesystem::path& path) { return LoadPolicy(RunFolder::PolicyIn(path)); })
      .def("save", [](const Policy& policy,
                      const std::filesystem::path& path) { SavePolicy(policy, path); })
      .def("__getstate__",
           [](const Policy& policy) {
             const std::string file = SerializePolicy(policy);
             return nb::bytes(file.data(), file.size());
           })
      .def("__setstate__",
           [](Policy& policy, const nb::bytes& file) {
             new (&policy) Policy(ParsePolicy({file.c_str(), file.size()}));
           })
      .def("encode_images", EncodeImages)
      .def_ro("frame", &Policy::frame)
      .def_ro("actions", &Policy::actions)
      .def_ro("steps", &Policy::steps)
      .def_prop_ro("linear", &Policy::linear)
      .def_prop_ro("stack_frames", [](const Policy& policy) { return policy.stack().frames; })
      .def("weights_hash", &Policy::WeightsHash)
      .def("settings_toml",
           [](const Policy& policy) {
             PolicySettings settings = policy.settings;
             return OptionsOf(settings).ToToml();
           })
      .def("spaces_json", [](const Policy& policy) { return policy.spaces.ToJson(); })
      .def("combination", [](const Policy& policy,
                             int action) { return policy.spaces.action.Combination(action); })
      .def("tensors", Tensors)
      .def("layers", [](const Policy& policy) { return policy.network().layers; })
      .def("pixel_scale", [](const Policy& policy) { return policy.network().pixel_scale; })
      .def("background", [](const Policy& policy) { return CopyOf(policy.input.background); })
      .def("feature_mean", [](const Policy& policy) { return CopyOf(policy.input.feature_mean); })
      .def("feature_scale",
           [](const Policy& policy) { return CopyOf(policy.input.feature_scale); });

  nb::class_<Inference>(module, "Inference")
      .def(nb::init<const Policy&, const std::string&>())
      .def("q_values", &Inference::QValues)
      .def("activations", &Inference::Activations);

  nb::class_<HeldActor>(module, "Actor")
      .def(nb::init<const Policy&, const std::string&>())
      .def("reset", [](HeldActor& self) { self.actor.Reset(); })
      .def("act", &HeldActor::Act, nb::arg(), nb::arg().none());
}

}  // namespace dqn::python
