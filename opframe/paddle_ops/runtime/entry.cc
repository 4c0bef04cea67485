// The library's one exported function, and the way back to Python.
#include <opframe_paddle/builder.h>

#include <deque>

#include "call.h"

namespace opframe_paddle {

thread_local Call* current_call = nullptr;

static std::deque<Declaration>& declarations() {
  static std::deque<Declaration> all;
  return all;
}

Declaration& declare(const char* name, int order, const char* file, int line) {
  return declarations().emplace_back(Declaration{name, file, line, order});
}

Declaration& Declaration::SetInplaceMap(std::unordered_map<std::string, std::string> pairs) {
  for (const auto& [input, output] : pairs) in_place.push_back({input, output});
  return *this;
}

Value* Arguments::next(bool may_be_input, bool may_be_attribute) {
  if (may_be_input && next_input < inputs.size()) return &inputs[next_input++];
  if (may_be_attribute && next_attribute < attributes.size()) return &attributes[next_attribute++];
  throw Error("contract", "a function takes more arguments than the op's declaration gives");
}

Value ask_python(const char* function, const Values& arguments) {
  if (!current_call) throw Error("contract", joined(function, " must be called on the op's thread"));
  std::string request;
  encode(Values{function, arguments, std::exchange(current_call->ended_leases, {})}, request);
  const char* reply = nullptr;
  current_call->python(request.data(), request.size(), &reply);
  if (!reply) throw Error("contract", joined(function, " failed"));
  return decode(reply);
}

// As the fields of `Declared`, in declarations.py.
static Value describe() {
  Values all;
  for (const Declaration& op : declarations()) {
    all.push_back(Values{op.name, op.order, op.file, op.line, op.inputs, op.outputs, op.attributes,
                         op.in_place, bool(op.kernel), bool(op.shapes), bool(op.dtypes)});
  }
  return all;
}

// A request is (what, the op's number, inputs, attributes).
static Value answer(const Values& request) {
  const std::string& what = request[0].text;
  if (what == "describe") return describe();
  const Declaration& op = declarations()[request[1].integer];
  Arguments arguments{request[2].items, request[3].items};
  if (what != "kernel") return (what == "shapes" ? op.shapes : op.dtypes)(arguments);
  const Value returned = op.kernel(arguments);
  return Values{returned, arguments.inputs};
}

// (the kind of error or nothing, the message or the answer)
static Value attempt(const char* request) {
  try {
    return Values{Value(), answer(decode(request).items)};
  } catch (const Error& error) {
    return Values{error.kind, error.what()};
  } catch (const std::bad_alloc&) {
    return Values{"memory", "the op's code ran out of memory"};
  } catch (const std::exception& error) {
    return Values{"contract", joined("the op's code threw an exception: ", error.what())};
  } catch (...) {
    return Values{"contract", "the op's code threw something that is no std::exception"};
  }
}

}  // namespace opframe_paddle

// `device` is -1 on the CPU. The reply is the outcome of `attempt`, the CUDA error and the ended
// leases, one after another. It lasts until this thread's next call.
extern "C" __attribute__((visibility("default"))) const char* opframe_call(
    const char* request, decltype(opframe_paddle::Call::python) python, int device, void* stream,
    size_t* size) {
  using namespace opframe_paddle;
  thread_local std::string last_reply;
  Call call{python};
  if (device >= 0) call.place = paddle::GPUPlace(device), call.stream = stream;
  Call* const outer = std::exchange(current_call, &call);
  std::string reply;
  encode(attempt(request), reply);
#ifdef PADDLE_WITH_CUDA
  if (device >= 0) cudaGetLastError();  // cuda.cc notes it.
#endif
  encode(call.cuda_error, reply);
  encode(call.ended_leases, reply);
  current_call = outer;
  *size = reply.size();
  return (last_reply = std::move(reply)).data();
}
