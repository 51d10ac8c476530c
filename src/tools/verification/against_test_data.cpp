// Checks models against test data laid out as the ONNX project's is.
#include <algorithm>

#include "tools/edit/equivalence.h"
#include "tools/edit/model_files.h"
#include "tools/runner/find_files.h"
#include "tools/runner/runner.h"
#include "tools/runner/values.h"
#include "tools/verification/noise_floor.h"
#include "tools/verification/roundings.h"
#include "tools/verification/verification.h"

namespace falconet::tools {
namespace {

namespace fs = std::filesystem;

// The files input_0.pb, input_1.pb and so on go by position.
std::vector<NamedTensor> read_values(const fs::path& folder, std::string_view role,
                                     const std::vector<ValueInfo>& declared) {
  std::vector<NamedTensor> values;
  for (const ValueInfo& value : declared) {
    if (value.is_sequence || value.is_optional) {
      fail(ErrorCode::unsupported,
           "{} {} is a sequence or an optional; only tensors can be checked", role,
           quote(value.name));
    }
    values.push_back(
        {value.name, read_tensor_file(folder / message("{}_{}.pb", role, values.size()))});
  }
  return values;
}

Status check_data_set(const fs::path& path, const fs::path& folder,
                      const VerificationRequest& request, Console& console) try {
  const LoadedModel loaded = load_model(path);
  const Model& model = loaded.model;
  const std::vector<NamedTensor> expected = read_values(folder, "output", model.outputs());
  Runner runner(Session(model, session_options(request.setup)),
                read_values(folder, "input", model.inputs()), run_options(request.setup));
  runner.run();
  const std::vector<NamedTensor> actual = runner.results();

  // The data comes from another engine, with its own roundings and its own random numbers.
  const double tolerance =
      request.tolerance.value_or(std::max(default_tolerance(runner.session().report().precision),
                                          accumulated_rounding_error(loaded.document, model)));
  const auto evaluate = [&](const Document& document, const Setup& setup) {
    return by_name(outputs_of(document, runner.feeds(), {model.name(), setup}));
  };
  NoiseFloor noise_floor(loaded.document, evaluate, request.setup, tolerance,
                         NoiseFloor::Draws::other);

  double worst = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const auto& [name, tensor] = expected[index];
    const Discrepancy discrepancy = measure_discrepancy(actual.at(index).tensor, tensor);
    if (!(discrepancy.relative_error <= tolerance) && !noise_floor.explains(name, discrepancy)) {
      console.print("MISMATCH  {}: output {}: {}", folder.string(), quote(name),
                    discrepancy.description);
      return Status::check_failed;
    }
    worst = std::max(worst, discrepancy.relative_error);
  }
  console.print("ok        {}: relative error {:.1e}{}", folder.string(), worst,
                worst > tolerance ? ", no more than rounding and random draws explain" : "");
  return Status::success;
} catch (const Error& error) {
  console.print("ERROR     {}", folder.string());
  console.note(error.what());
  return status_of(error.code());
}

}  // namespace

Status verify_against_test_data(const VerificationRequest& request, Console& console) {
  check(request.setup);
  if (!request.setup.inputs.files.empty() || !request.setup.inputs.shapes.empty()) {
    fail(ErrorCode::invalid_argument,
         "test data brings its own inputs; leave out --input and --shape");
  }
  std::vector<Status> outcomes;
  for (const FoundFile& model : find_files({request.path}, model_extensions)) {
    const std::vector<fs::path> folders = test_data_sets_beside(model.path);
    if (folders.empty()) {
      console.note(message("{} has no test data beside it", model.path.string()));
    }
    for (const fs::path& folder : folders) {
      outcomes.push_back(check_data_set(model.path, folder, request, console));
    }
  }
  if (outcomes.empty()) {
    fail(ErrorCode::invalid_argument,
         "there is no test_data_set_N folder below {}; name a model's file to check it against the "
         "reference",
         request.path.string());
  }
  console.print("{} of {} data sets pass", std::ranges::count(outcomes, Status::success),
                outcomes.size());
  return std::ranges::max(outcomes);
}

}  // namespace falconet::tools
