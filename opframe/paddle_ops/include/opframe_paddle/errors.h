// The check macros, and the exception that carries an error to Python.
#pragma once

#include <cstdio>
#include <sstream>
#include <stdexcept>
#include <string>

namespace opframe_paddle {

// `kind` is a key of ERRORS in library.py.
struct Error : std::runtime_error {
  Error(const char* kind, const std::string& message) : std::runtime_error(message), kind(kind) {}
  const char* kind;
};

template <class... Parts> std::string joined(const Parts&... parts) {
  std::ostringstream text;
  ((text << std::boolalpha) << ... << parts);
  return text.str();
}

[[noreturn]] void fail(const char* kind, const std::string& message, const char* if_empty,
                       const char* file, int line);

// Paddle's formats take any value for any of printf's conversions.
inline std::string formatted(const std::string& format = "") { return format; }
template <class First, class... Rest>
std::string formatted(const std::string& format, const First& first, const Rest&... rest) {
  const size_t start = format.find('%'), end = format.find_first_of("cdefgipsux%", start + 1);
  if (start == format.npos || end == format.npos) return format;
  const std::string before = format.substr(0, start), after = format.substr(end + 1);
  if (format[end] == '%') return before + "%" + formatted(after, first, rest...);
  return joined(before, first, formatted(after, rest...));
}

}  // namespace opframe_paddle

namespace common::errors {
#define OPFRAME_ERROR(name)                                                 \
  template <class... Parts> std::string name(const Parts&... parts) {       \
    return ::opframe_paddle::formatted(parts...);                           \
  }
OPFRAME_ERROR(External)
OPFRAME_ERROR(Fatal)
OPFRAME_ERROR(InvalidArgument)
OPFRAME_ERROR(NotFound)
OPFRAME_ERROR(OutOfRange)
OPFRAME_ERROR(PreconditionNotMet)
OPFRAME_ERROR(ResourceExhausted)
OPFRAME_ERROR(Unavailable)
OPFRAME_ERROR(Unimplemented)
#undef OPFRAME_ERROR
}  // namespace common::errors

namespace phi {
namespace errors = ::common::errors;
}

#define OPFRAME_FAIL(kind, if_empty, ...) \
  ::opframe_paddle::fail(kind, ::opframe_paddle::joined(__VA_ARGS__), if_empty, __FILE__, __LINE__)

#define PD_THROW(...) OPFRAME_FAIL("value", "PD_THROW was reached", __VA_ARGS__)
#define PD_CHECK(condition, ...)                                                  \
  do {                                                                            \
    if (!(condition)) OPFRAME_FAIL("value", "expected " #condition, __VA_ARGS__); \
  } while (false)

#define PADDLE_THROW(...) PD_THROW(::opframe_paddle::formatted(__VA_ARGS__))
#define PADDLE_ENFORCE(condition, ...) PD_CHECK(condition, ::opframe_paddle::formatted(__VA_ARGS__))
#define PADDLE_ENFORCE_NOT_NULL(pointer, ...) PADDLE_ENFORCE((pointer) != nullptr, __VA_ARGS__)
#define PADDLE_ENFORCE_EQ(a, b, ...) PADDLE_ENFORCE((a) == (b), __VA_ARGS__)
#define PADDLE_ENFORCE_NE(a, b, ...) PADDLE_ENFORCE((a) != (b), __VA_ARGS__)
#define PADDLE_ENFORCE_LT(a, b, ...) PADDLE_ENFORCE((a) < (b), __VA_ARGS__)
#define PADDLE_ENFORCE_LE(a, b, ...) PADDLE_ENFORCE((a) <= (b), __VA_ARGS__)
#define PADDLE_ENFORCE_GT(a, b, ...) PADDLE_ENFORCE((a) > (b), __VA_ARGS__)
#define PADDLE_ENFORCE_GE(a, b, ...) PADDLE_ENFORCE((a) >= (b), __VA_ARGS__)
