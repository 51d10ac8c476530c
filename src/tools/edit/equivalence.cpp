#include "tools/edit/equivalence.h"

#include <limits>

#include "tools/runner/runner.h"

namespace falconet::tools {

std::vector<NamedTensor> outputs_of(const Document& document, const Sample& sample,
                                    const EvaluationContext& context, RunObserver* observer) {
  Runner runner(Session(open_document(document, context), session_options(context.setup)), sample,
                run_options(context.setup));
  runner.run(observer);
  return runner.results();
}

Discrepancy worst_discrepancy(const std::vector<NamedTensor>& actual,
                              const std::vector<NamedTensor>& expected) {
  if (actual.size() != expected.size()) {
    return {std::numeric_limits<double>::infinity(),
            message("{} tensors where {} are expected", actual.size(), expected.size())};
  }
  Discrepancy worst{0, "no difference"};
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const Discrepancy found = measure_discrepancy(actual[index].tensor, expected[index].tensor);
    if (found.relative_error <= worst.relative_error) continue;
    worst = {found.relative_error,
             message("{} in output {}", found.description, quote(actual[index].name))};
  }
  return worst;
}

}  // namespace falconet::tools
