// What the bindings share: arrays, errors, and Python's environments.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <vector>

#include "dqn/base/stop_signals.h"
#include "dqn/cli/cli.h"
#include "dqn/env/encoder.h"

namespace dqn::python {

namespace nb = nanobind;

void BindRuns(nb::module_& module);
void BindLogs(nb::module_& module);
void BindPolicies(nb::module_& module);
void BindParts(nb::module_& module);

template <class T>
using Input = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> SpanOf(const Input<T>& array) {
  return {array.data(), array.size()};
}

// A flat NumPy array that owns the values.
template <class T>
nb::object ArrayOf(std::vector<T> values) {
  auto* kept = new std::vector<T>(std::move(values));
  const nb::capsule owner(kept, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  return nb::ndarray<nb::numpy, T>(kept->data(), {kept->size()}, owner).cast();
}

template <class Range>
nb::object CopyOf(const Range& values) {
  return ArrayOf(std::vector(values.begin(), values.end()));
}

// Throws the Python exception being handled again, nested in one of ours with a one-line message.
[[noreturn]] void Restate(nb::python_error& error);

// Runs code that uses Python, from any thread.
template <class Code>
auto InPython(const Code& code) {
  const InterruptibleCall call;
  const nb::gil_scoped_acquire gil;
  try {
    return code();
  } catch (nb::python_error& error) {
    Restate(error);
  }
}

// Raises our errors as those of dqn.errors, with the Python exception that led to one as its cause.
void TranslateErrors();

// A copy of an observation that came as a list of uint8 or float32 arrays, and a mask or None.
class HeldObservation {
 public:
  void Read(nb::handle fields, nb::handle mask);
  const Observation& view() const { return view_; }

 private:
  std::vector<std::vector<uint8_t>> images_;
  std::vector<std::vector<float>> numbers_;
  std::vector<uint8_t> mask_;
  Observation view_;
};

// `sources` is a dqn._sources.Sources, which must outlive the result.
cli::GymnasiumEnvs GymnasiumOf(nb::handle sources);

}  // namespace dqn::python
