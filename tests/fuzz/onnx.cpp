// Opens an ONNX model, plans it and runs it. Also reads it as the tools that edit models do.
#include "fuzz/sessions.h"
#include "fuzz/target.h"
#include "onnx/document/serialization.h"

namespace falconet::fuzz {

void try_input(std::string_view bytes) {
  set_small_limits(bytes.size());
  const Bytes file{std::as_bytes(std::span(bytes))};
  const auto resolve = [&](const std::string& /*location*/) { return Bytes(file); };
  {
    const Model model = Model::from_bytes(file, {.external_data = resolve});
    write_document(onnx::read_document(ModelSource::of(file, resolve)),
                   [](const Bytes& /*raw*/) { return std::optional<onnx::ExternalPlace>(); });
    plan_and_run(model, bytes.size());
  }
  insist(memory_in_use() == 0, "a session gives all its memory back");
}

}  // namespace falconet::fuzz
