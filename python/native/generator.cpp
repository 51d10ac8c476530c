// Text generation. The Python class holds the lock that keeps calls one at a time.
#include "falconet/generator.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <tuple>

#include "session.h"

namespace falconet::python {
namespace {

// The stop tokens, temperature, top_k, top_p, repetition_penalty and seed.
using Decoding = std::tuple<std::vector<Token>, float, std::int32_t, float, float, std::uint64_t>;

Generator create_generator(const Model& model, const SessionOptions& options,
                           std::int64_t max_context, std::int64_t prefill_chunk) {
  const nb::gil_scoped_release released;
  return Generator(model, {options, max_context, prefill_chunk});
}

std::vector<Token> generate(Generator& generator, const std::vector<Token>& prompt,
                            std::int64_t max_tokens, const Decoding& decoding,
                            std::optional<double> timeout, const CancelToken& cancel) {
  const auto& [stop, temperature, top_k, top_p, penalty, seed] = decoding;
  const GenerateOptions wanted{max_tokens, stop, temperature, top_k, top_p, penalty, seed};
  return run_stoppably(timeout, cancel, [&](const RunOptions& options) {
    return generator.generate(prompt, wanted, options);
  });
}

Tensor append_tokens(Generator& generator, const std::vector<Token>& tokens, bool all_logits,
                     std::optional<double> timeout, const CancelToken& cancel) {
  return run_stoppably(timeout, cancel, [&](const RunOptions& options) {
    return generator.append(tokens, all_logits ? Logits::all : Logits::last, options);
  });
}

}  // namespace

void bind_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator")
      .def_static("create", create_generator)
      .def("generate", generate)
      .def("append", append_tokens)
      .def("rewind", &Generator::rewind)
      .def("reset", &Generator::reset)
      .def("tokens", &Generator::tokens)
      .def("clone", &Generator::clone)
      .def("report", [](const Generator& generator) { return report_fields(generator.report()); });
}

}  // namespace falconet::python
