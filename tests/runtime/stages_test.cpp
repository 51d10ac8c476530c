// Graphs whose shapes or paths depend on data run as stages, which are planned once.
#include <gmock/gmock.h>

#include "support/onnx_writer.h"

namespace falconet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum ElementType;

std::string branches(const std::string& output, const GraphParts& if_true,
                     const GraphParts& if_false) {
  return node("If", {"positive"}, {output},
              {graph_attribute("then_branch", graph(if_true)),
               graph_attribute("else_branch", graph(if_false))});
}

Model model_with_if(const GraphParts& if_true, const GraphParts& if_false) {
  return model(
      {.inputs = {value_info("x", f32, {3})},
       .initializers = {float_tensor("zero", {}, {0})},
       .nodes = {node("ReduceSum", {"x"}, {"sum"}), node("Greater", {"sum", "zero"}, {"positive"}),
                 branches("y", if_true, if_false)},
       .outputs = {"y"}});
}

// Doubles `x` and collects every value, `trips` times.
Model doubling_loop() {
  const std::string body =
      graph({.inputs = {value_info("i", i64, {}), value_info("go", boolean, {}),
                        value_info("value", f32, {1})},
             .nodes = {node("Add", {"value", "value"}, {"doubled"})},
             .outputs = {"go", "doubled", "value"}});
  return model({.inputs = {value_info("x", f32, {1}), value_info("trips", i64, {})},
                .nodes = {node("Loop", {"trips", "", "x"}, {"last", "all"},
                               {graph_attribute("body", body)})},
                .outputs = {"last", "all"}});
}

class Stages : public ::testing::TestWithParam<const char*> {
 protected:
  static Session open(const Model& source) {
    return Session(source, {.device = Device::open(GetParam())});
  }
};

INSTANTIATE_TEST_SUITE_P(EachDevice, Stages, ::testing::Values("cpu", "reference"));

TEST_P(Stages, IfTakesEitherBranchWhateverItsRank) {
  Session session =
      open(model_with_if({.nodes = {node("Neg", {"x"}, {"negated"})}, .outputs = {"negated"}},
                         {.nodes = {node("Identity", {"sum"}, {"total"})}, .outputs = {"total"}}));
  const auto run_both = [&] {
    EXPECT_THAT(elements(session.run({{"x", tensor_of({3}, {1.F, 2.F, 3.F})}})[0]),
                ElementsAre(-1, -2, -3));
    EXPECT_THAT(elements(session.run({{"x", tensor_of({3}, {1.F, 2.F, -7.F})}})[0]),
                ElementsAre(-4));
  };
  run_both();
  const std::int64_t plans = session.report().plans_made;
  EXPECT_EQ(plans, 3);  // The condition, and each branch.
  run_both();
  EXPECT_EQ(session.report().plans_made, plans);
}

TEST_P(Stages, ABranchMayHaveStagesOfItsOwn) {
  const GraphParts count_nonzero = {
      .nodes = {node("NonZero", {"x"}, {"where"}), node("Shape", {"where"}, {"size"})},
      .outputs = {"size"}};
  Session session = open(model_with_if(count_nonzero, count_nonzero));
  const Tensor x = tensor_of({3}, {4.F, 0.F, 1.F});
  EXPECT_THAT(elements<std::int64_t>(session.run({{"x", x}})[0]), ElementsAre(1, 2));
  const std::int64_t plans = session.report().plans_made;
  EXPECT_THAT(elements<std::int64_t>(session.run({{"x", x}})[0]), ElementsAre(1, 2));
  EXPECT_EQ(session.report().plans_made, plans);
}

TEST_P(Stages, LoopIsPlannedOnceForAnyNumberOfTrips) {
  Session session = open(doubling_loop());
  const auto run = [&](std::int64_t trips) {
    return session.run({{"x", tensor_of({1}, {3.F})}, {"trips", tensor_of({}, {trips})}});
  };
  const std::vector<Tensor> results = run(4);
  EXPECT_THAT(elements(results[0]), ElementsAre(48));
  EXPECT_THAT(elements(results[1]), ElementsAre(3, 6, 12, 24));
  const std::int64_t plans = session.report().plans_made;
  EXPECT_THAT(elements(run(10)[0]), ElementsAre(3072));
  EXPECT_EQ(run(0)[1].element_count(), 0);
  EXPECT_EQ(session.report().plans_made, plans);
}

TEST_P(Stages, AnEndlessLoopTimesOutUnderItsOwnName) {
  Session session = open(doubling_loop());
  const Tensor x = tensor_of({1}, {1.F});
  const Error error = error_from([&] {
    session.run({{"x", x}, {"trips", tensor_of({}, {std::int64_t{1} << 60})}},
                {.timeout = std::chrono::milliseconds(200)});
  });
  EXPECT_EQ(error.code(), ErrorCode::timeout);
  EXPECT_EQ(error.node(), "last");
  EXPECT_THAT(elements(session.run({{"x", x}, {"trips", tensor_of({}, {std::int64_t{2}})}})[0]),
              ElementsAre(4));
}

TEST_P(Stages, NonZeroSizesWhatFollowsIt) {
  Session session = open(
      model({.inputs = {value_info("x", f32, {4})},
             .nodes = {node("NonZero", {"x"}, {"where"}), node("Gather", {"x", "where"}, {"y"})},
             .outputs = {"y"}}));
  const auto run = [&](std::initializer_list<float> x) {
    return elements(session.run({{"x", tensor_of({4}, x)}})[0]);
  };
  EXPECT_THAT(run({0, 5, 0, 7}), ElementsAre(5, 7));
  EXPECT_EQ(session.report().plans_made, 2);
  EXPECT_THAT(run({1, 0, 2, 0}), ElementsAre(1, 2));
  EXPECT_EQ(session.report().plans_made, 2);
  EXPECT_THAT(run({0, 0, 0, 0}), ElementsAre());
  EXPECT_EQ(session.report().plans_made, 3);
}

TEST_P(Stages, AShapeGivenAsDataIsPlannedPerValue) {
  Session session =
      open(model({.inputs = {value_info("x", f32, {6}), value_info("shape", i64, {2})},
                  .nodes = {node("Reshape", {"x", "shape"}, {"y"})},
                  .outputs = {"y"}}));
  const auto run = [&](std::int64_t rows, std::int64_t columns) {
    return session.run({{"x", random_floats({6})}, {"shape", tensor_of({2}, {rows, columns})}})[0]
        .shape();
  };
  EXPECT_EQ(run(2, 3), (Shape{2, 3}));
  EXPECT_EQ(run(3, 2), (Shape{3, 2}));
  EXPECT_EQ(run(2, 3), (Shape{2, 3}));
  EXPECT_EQ(session.report().plans_made, 2);
  const Error error = error_from([&] { run(4, 4); });
  EXPECT_EQ(error.node(), "y");
  EXPECT_THAT(error.what(), HasSubstr("(Reshape): cannot reshape [6]"));
}

}  // namespace
}  // namespace falconet::testing
