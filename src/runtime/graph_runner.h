// Runs one graph, stage by stage, and plans each stage that is not in the cache.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "graph/node_error.h"
#include "ir/random_stream.h"
#include "runtime/compiler.h"
#include "runtime/schedule.h"
#include "runtime/stage.h"

namespace falconet {

/// What all the graphs of one session share.
struct SessionState {
  explicit SessionState(Target compiled_for) : target(std::move(compiled_for)) {}

  Target target;
  bool has_dynamic_shapes = false;  ///< In the model's inputs.
  Workspace workspace;
  std::int64_t plans_made = 0;
  std::map<std::string, Fallback> fallbacks;  ///< By node.
  std::map<const NodeInfo*, RandomStream> random_streams;
};

/// How much memory a destination gets when a result does not fit it.
enum class Growth : std::uint8_t { exact, doubling };

class GraphRunner {
 public:
  GraphRunner(SessionState& session, const Graph& graph, std::vector<NameId> outputs,
              bool sizes_are_fixed);

  const Graph& graph() const { return schedule_.graph; }
  const Target& target() const { return session_.target; }
  Slot& slot(NameId name) { return frame_[name]; }
  const Slot& output(std::size_t number) const { return frame_[schedule_.outputs[number]]; }

  /// What an error's advice points at: the inputs' sizes, if the caller chooses any.
  LikelyCause likely_cause(LikelyCause otherwise) const {
    return session_.has_dynamic_shapes ? LikelyCause::sizes : otherwise;
  }

  /// Has the next run compute an output straight into the caller's tensor, where it can.
  void send_output_to(std::size_t number, Tensor& tensor, Growth growth = Growth::exact);

  /// Makes `name` a tensor of this type whose elements are yet to be written. Its memory is reused
  /// from run to run.
  const Tensor& make_tensor(NameId name, const TensorType& type);

  /// The inputs' slots are set before, and the outputs' slots read after.
  void run(const Call& call);
  /// Plans the first stage, from the shapes in the inputs' slots.
  void prepare(const Call& call);
  /// Whether the graph is one submission to a GPU for these inputs' shapes, so that the host reads
  /// none of its operands. Only then may they be on that GPU.
  bool needs_nothing_on_host(const Call& call);

  /// The runner of a subgraph of one of this graph's nodes, with its captured values in place.
  GraphRunner& enter(const Subgraph& subgraph);

  /// Lets go of every value of the last run, the caller's tensors among them.
  void clear();
  void trim();

 private:
  struct Destination {
    Tensor* tensor = nullptr;
    Growth growth = Growth::exact;
  };

  const Stage* find_or_plan(std::size_t entry, const Call& call, bool has_data);
  void run_stage(const Stage& stage, const Call& call);
  void bind_result(const Stage::Result& result, const Program& program);
  void add_operand(const Tensor& tensor);
  void round_outputs(const Call& call);
  void cut_to_size(const Stage::Result& result);
  Tensor reusable_tensor(NameId name, const TensorType& type);

  SessionState& session_;
  Schedule schedule_;
  bool sizes_are_fixed_;
  bool is_subgraph_ = false;
  Frame frame_;
  std::vector<Destination> destinations_;      // By name.
  std::vector<std::vector<Tensor>> reusable_;  // By name.
  std::vector<StageCache> stages_;             // By first entry.
  std::vector<std::byte*> operands_;
  std::vector<DeviceMemoryPtr> operands_on_device_;
  std::map<const Graph*, std::unique_ptr<GraphRunner>> subgraphs_;
};

}  // namespace falconet
