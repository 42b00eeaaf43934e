#pragma once

#include <nanobind/nanobind.h>

namespace dqn::python {

void BindPlayback(nanobind::module_& module);

}  // namespace dqn::python
