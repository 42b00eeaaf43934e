#include "dqn/base/error.h"
#include "support.h"

namespace dqn::python {
namespace {

nb::object ErrorsModule() { return nb::module_::import_("dqn.errors"); }

// None if there is none.
nb::object PythonCauseOf(const std::exception& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (const nb::python_error& cause) {
    return nb::borrow(cause.value());
  } catch (const std::exception& inner) {
    return PythonCauseOf(inner);
  }
  return nb::none();
}

void Raise(const char* kind, const std::exception& error) {
  const nb::object raised =
      ErrorsModule().attr("restate")(kind, nb::bytes(error.what()), PythonCauseOf(error));
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

}  // namespace

void Restate(nb::python_error& error) {
  const auto message = nb::cast<std::string>(ErrorsModule().attr("describe")(error.value()));
  if (error.matches(ErrorsModule().attr("InputError"))) {
    std::throw_with_nested(InputError("{}", message));
  }
  std::throw_with_nested(Error("{}", message));
}

void TranslateErrors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      Raise("InputError", error);
    } catch (const UserCodeError& error) {
      Raise("UserCodeError", error);
    } catch (const Error& error) {
      Raise("Error", error);
    }
  });
}

}  // namespace dqn::python
