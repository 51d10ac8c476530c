// Opens a TFLite model, plans it and runs it.
#include "fuzz/sessions.h"
#include "fuzz/target.h"

namespace falconet::fuzz {

void try_input(std::string_view bytes) {
  if (bytes.size() < 8 || bytes.substr(4, 4) != "TFL3") return;
  set_small_limits(bytes.size());
  plan_and_run(Model::from_bytes({std::as_bytes(std::span(bytes))}), bytes.size());
  insist(memory_in_use() == 0, "a session gives all its memory back");
}

}  // namespace falconet::fuzz
