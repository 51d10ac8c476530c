// A graph's repeated layers are planned once, and plans that serve one run do not pile up.
#include <gmock/gmock.h>

#include "support/onnx_writer.h"

namespace falconet::testing {
namespace {

using ::testing::HasSubstr;
using enum ElementType;

constexpr int layer_count = 8;
constexpr int layer_nodes = 6;

class NodeCounter final : public RunObserver {
 public:
  void node_entered(const NodeInfo& /*node*/) override { ++lowered; }
  void step_finished(const StepInfo& step, std::chrono::nanoseconds /*time*/) override {
    for (const NodeInfo& node : step.nodes) names.push_back(node.name);
  }

  int lowered = 0;
  std::vector<std::string> names;
};

std::string in_layer(const std::string& name, int layer) {
  return name + std::to_string(layer);
}

// Each layer joins its own input to the rows so far, and adds a row of that to them all.
// All of a row is equal, so the matmul only scales it.
GraphParts stack_of_layers(int layers = layer_count) {
  GraphParts parts{.inputs = {value_info("x0", f32, {1, -1, 4}), value_info("rows", i64, {1})},
                   .outputs = {in_layer("x", layers)}};
  for (int layer = 0; layer < layers; ++layer) {
    const auto own = [&](const std::string& name) { return in_layer(name, layer); };
    const auto number = static_cast<float>(layer + 1);
    parts.inputs.push_back(value_info(own("past"), f32, {1, -1, 4}));
    parts.initializers.push_back(float_tensor(own("w"), {4, 4}, std::vector(16, number / 4)));
    parts.initializers.push_back(float_tensor(own("shift"), {}, {number}));
    const std::string along_rows = integer_attribute("axis", 1);
    for (const std::string& each :
         {node("Concat", {own("past"), own("x")}, {own("present")}, {along_rows}),
          node("Gather", {own("present"), "rows"}, {own("row")}, {along_rows}),
          node("MatMul", {own("row"), own("w")}, {own("product")}),
          node("Add", {own("product"), own("shift")}, {own("sum")}),
          node("Softmax", {own("x")}, {own("quarter")}),
          node("Add", {own("quarter"), own("sum")}, {in_layer("x", layer + 1)})}) {
      parts.nodes.push_back(each);
    }
    parts.outputs.push_back(own("present"));
  }
  return parts;
}

// Layer 2 has `odd_rows` of past, and the others one. The row that is taken is the last by default.
std::vector<Tensor> run_stack(Session& session, std::int64_t rows, RunObserver* observer = nullptr,
                              std::int64_t odd_rows = 1, std::int64_t taken = -1) {
  std::vector<Tensor> tensors = {Tensor::zeros(DType::f32, {1, rows, 4}),
                                 tensor_of<std::int64_t>({1}, {taken})};
  for (std::size_t layer = 0; layer + 2 < session.inputs().size(); ++layer) {
    tensors.push_back(Tensor::zeros(DType::f32, {1, layer == 2 ? odd_rows : 1, 4}));
  }
  std::vector<Input> inputs;
  for (const ValueInfo& input : session.inputs()) {
    inputs.emplace_back(input.name, tensors[inputs.size()]);
  }
  return session.run(inputs, {.observer = observer});
}

void expect_arithmetic(const std::vector<Tensor>& outputs) {
  float x = 0;
  for (std::size_t layer = 1; layer <= layer_count; ++layer) {
    EXPECT_EQ(elements(outputs[layer]).back(), x);
    x = (x + 1) * static_cast<float>(layer) + 0.25F;
  }
  EXPECT_THAT(elements(outputs[0]), ::testing::Each(x));
}

TEST(Layers, AreLoweredOnceAndKeepTheirOwnWeightsAndNames) {
  Session session(model(stack_of_layers()));
  run_stack(session, 3);
  const std::int64_t packed = session.report().weights_packed;
  for (const std::int64_t rows : {1, 4, 7}) {
    NodeCounter counter;
    expect_arithmetic(run_stack(session, rows, &counter));
    EXPECT_EQ(counter.lowered, layer_nodes);
    for (int layer = 0; layer < layer_count; ++layer) {
      EXPECT_THAT(counter.names, ::testing::Contains(HasSubstr(in_layer("product", layer))));
    }
  }
  EXPECT_EQ(session.report().plans_made, 4);
  EXPECT_EQ(session.report().weights_packed, packed);
}

TEST(Layers, ThatAreGivenUnlikeShapesArePlannedOneByOne) {
  Session session(model(stack_of_layers()));
  run_stack(session, 3);
  NodeCounter counter;
  const std::vector outputs = run_stack(session, 3, &counter, /*odd_rows=*/5);
  EXPECT_EQ(counter.lowered, layer_count * layer_nodes);
  EXPECT_EQ(outputs[3].shape(), (Shape{1, 8, 4}));
  expect_arithmetic(outputs);
}

TEST(Layers, InABranchAreLoweredOnceToo) {
  GraphParts outer = stack_of_layers();
  const std::string branch = graph({.nodes = outer.nodes, .outputs = outer.outputs});
  for (std::string& name : outer.outputs) name += " outside";
  outer.initializers.push_back(float_tensor("one", {}, {1}));
  outer.nodes = {
      node("Equal", {"one", "one"}, {"yes"}),
      node("If", {"yes"}, outer.outputs,
           {graph_attribute("then_branch", branch), graph_attribute("else_branch", branch)})};
  Session session(model(outer));
  run_stack(session, 3);
  NodeCounter counter;
  expect_arithmetic(run_stack(session, 2, &counter));
  EXPECT_EQ(counter.lowered, 2 + layer_nodes);
}

TEST(Layers, LeaveNoTraceOfAFailedRun) {
  Session session(model(stack_of_layers()));
  run_stack(session, 3);
  EXPECT_THAT(error_from([&] { run_stack(session, 2, nullptr, 1, /*taken=*/9); }).what(),
              HasSubstr("row0"));
  expect_arithmetic(run_stack(session, 2));
}

TEST(PlanCache, HoldsLittleOfShapesThatNeverRepeatAndAllOfThoseThatDo) {
  Session session(model(stack_of_layers(150)));
  run_stack(session, 1);
  const std::size_t one_plan = session.report().plan_bytes;
  ASSERT_GT(one_plan, 1U << 20U);
  const auto cycle = [&] {
    const std::int64_t before = session.report().plans_made;
    for (std::int64_t rows = 2; rows < 14; ++rows) run_stack(session, rows);
    return session.report().plans_made - before;
  };
  EXPECT_EQ(cycle(), 12);
  EXPECT_LE(session.report().plan_bytes, 8U << 20U);
  cycle();
  EXPECT_EQ(cycle(), 0);
}

}  // namespace
}  // namespace falconet::testing
