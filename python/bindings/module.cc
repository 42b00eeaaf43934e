// dqn._core: the library, as the package's Python files use it. _core.pyi describes it.
#include "dqn/atari/games.h"
#include "playback.h"
#include "support.h"

NB_MODULE(_core, module) {
  module.attr("__version__") = DQN_VERSION;
  module.def("set_rom_folder",
             [](const std::filesystem::path& folder) { dqn::atari::DefaultRomFolder() = folder; });
  // Objects that users still hold when Python exits are not leaks.
  nanobind::set_leak_warnings(false);
  dqn::python::TranslateErrors();
  dqn::python::BindPolicies(module);
  dqn::python::BindPlayback(module);
  dqn::python::BindRuns(module);
  dqn::python::BindLogs(module);
  dqn::python::BindParts(module);
}
