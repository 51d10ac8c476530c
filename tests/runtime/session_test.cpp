// The promises of the Session interface.
#include <gmock/gmock.h>

#include "support/allocations.h"
#include "support/onnx_writer.h"

namespace falconet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Model negation() {
  return model({.inputs = {value_info("x", ElementType::f32, {-1, 2})},
                .nodes = {node("Neg", {"x"}, {"y"})},
                .outputs = {"y"}});
}

std::vector<float> run_at(Session& session, std::int64_t side) {
  return elements(session.run({{"x", random_floats({1, 3, side, side})}})[0]);
}

TEST(Session, AWarmRunIntoTheCallersOutputsAllocatesNothing) {
  for (const int threads : {1, 2}) {
    Session session(small_network(), {.threads = threads});
    const Tensor x = random_floats({2, 3, 24, 28});
    const RunOptions options{.timeout = std::chrono::minutes(10), .cancel = CancelToken()};
    Tensor y;
    const std::int64_t cold = allocation_count();
    session.run({{"x", x}}, {{"y", y}}, options);
    const std::int64_t warm = allocation_count();
    const std::size_t working_bytes = session.report().working_bytes;
    ASSERT_GT(warm, cold);

    const float* address = y.map<const float>().data();
    const std::int64_t before = allocation_count();
    for (int i = 0; i < 3; ++i) session.run({{"x", x}}, {{"y", y}}, options);
    EXPECT_EQ(allocation_count(), before);
    EXPECT_EQ(y.map<const float>().data(), address);
    EXPECT_EQ(session.report().working_bytes, working_bytes);
  }
}

TEST(Session, AResultsMemoryIsUsedAgainOnlyOnceTheCallerHasDroppedIt) {
  Session session(negation());
  const Tensor x = random_floats({50000, 2});
  const auto address = [](const Tensor& tensor) { return tensor.map<const float>().data(); };
  std::vector<Tensor> kept(7);
  for (Tensor& result : kept) result = session.run({{"x", x}})[0];
  const std::vector<float> expected = elements(kept[0]);
  const Tensor zeros = Tensor::zeros(DType::f32, x.shape());
  const float* dropped = address(session.run({{"x", zeros}})[0]);
  const Tensor obstacle = Tensor::zeros(DType::f32, x.shape());  // It would take freed memory.
  EXPECT_EQ(address(session.run({{"x", zeros}})[0]), dropped);
  for (const Tensor& result : kept) EXPECT_EQ(elements(result), expected);
}

TEST(Session, PrepareLeavesTheFirstRunNothingToPlan) {
  Session session(small_network());
  EXPECT_THAT(error_from([&] { session.prepare(); }).what(), HasSubstr("[?,3,?,?]"));
  session.prepare({{"x", {1, 3, 8, 8}}});
  run_at(session, 8);
  EXPECT_EQ(session.report().plans_made, 1);
}

TEST(Session, ANewSizePacksNothingAndMatchesAFreshSession) {
  Session session(small_network());
  run_at(session, 40);
  const SessionReport first = session.report();
  EXPECT_GT(first.weights_packed, 0);
  for (std::int64_t side = 1; side <= 20; ++side) {  // More than the cache of plans holds.
    Session fresh(session.model());
    EXPECT_EQ(run_at(session, side), run_at(fresh, side));
  }
  EXPECT_EQ(session.report().weights_packed, first.weights_packed);
  EXPECT_EQ(session.report().working_bytes, first.working_bytes);
}

TEST(Session, ACloneSharesTheWeightsAndOutlivesItsOriginal) {
  auto original = std::make_unique<Session>(small_network());
  const std::vector<float> expected = run_at(*original, 9);
  const SessionReport before = original->report();
  Session clone = original->clone();
  EXPECT_EQ(run_at(clone, 9), expected);
  EXPECT_EQ(clone.report().weight_bytes, before.weight_bytes);
  original.reset();
  EXPECT_EQ(run_at(clone, 9), expected);
}

TEST(Session, TrimHandsBackMemoryButKeepsTheWeights) {
  Session session(small_network());
  const std::vector<float> expected = run_at(session, 30);
  run_at(session, 5);
  const std::int64_t packed = session.report().weights_packed;
  session.trim();
  EXPECT_EQ(session.report().working_bytes, 0U);
  EXPECT_EQ(run_at(session, 30), expected);
  EXPECT_EQ(session.report().weights_packed, packed);
}

TEST(Session, ReadsAndWritesTheCallersStrides) {
  Session session(negation());
  const std::array<float, 4> transposed = {1, 3, 2, 4};
  std::array<float, 6> padded{};
  Tensor y = Tensor::wrap(padded.data(), DType::f32, {2, 2}, {3, 1});
  session.run({{"x", Tensor::wrap(transposed.data(), DType::f32, {2, 2}, {1, 2})}}, {{"y", y}});
  EXPECT_THAT(padded, ElementsAre(-1, -2, 0, -3, -4, 0));
}

TEST(Session, AnOutputKeepsItsMemoryWhileItFits) {
  Session session(negation());
  std::array<float, 4> memory{};
  Tensor y = Tensor::wrap(memory.data(), {4});
  session.run({{"x", tensor_of({1, 2}, {1.F, 2.F})}}, {{"y", y}});
  EXPECT_EQ(y.shape(), (Shape{1, 2}));
  EXPECT_THAT(memory, ElementsAre(-1, -2, 0, 0));
  session.run({{"x", tensor_of({3, 2}, {1.F, 2.F, 3.F, 4.F, 5.F, 6.F})}}, {{"y", y}});
  EXPECT_THAT(elements(y), ElementsAre(-1, -2, -3, -4, -5, -6));
  EXPECT_THAT(memory, ElementsAre(-1, -2, 0, 0));
}

TEST(Session, RefusesWrongOperandsByName) {
  Session session(negation());
  Tensor x = random_floats({1, 2});
  Tensor y;
  const auto refusal = [&](ListOf<Input> inputs, ListOf<Output> outputs) {
    const Error error = error_from([&] { session.run(inputs, outputs); });
    EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
    return std::string(error.what());
  };
  EXPECT_EQ(refusal({{"z", x}}, {{"y", y}}), R"(the model has no input named "z"; it has "x")");
  EXPECT_THAT(refusal({}, {{"y", y}}), HasSubstr("is missing"));
  EXPECT_THAT(refusal({{"x", x}, {"x", x}}, {{"y", y}}), HasSubstr("twice"));
  EXPECT_THAT(refusal({{"x", random_floats({1, 3})}}, {{"y", y}}),
              HasSubstr("[1,3], but the model takes [?,2]"));
  EXPECT_THAT(refusal({{"x", Tensor::zeros(DType::f64, {1, 2})}}, {{"y", y}}),
              HasSubstr("float64"));
  EXPECT_THAT(refusal({{"x", x}}, {{"y", x}}), HasSubstr("overlaps"));
  const std::array<float, 2> constant{};
  Tensor read_only = Tensor::wrap(constant.data(), {1, 2});
  EXPECT_THAT(refusal({{"x", x}}, {{"y", read_only}}), HasSubstr("read-only"));
}

TEST(Session, ACancelledTokenStopsEveryRunUntilItIsReset) {
  Session session(small_network());
  const std::vector<float> expected = run_at(session, 6);
  const CancelToken token;
  token.cancel();
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Error error =
        error_from([&] { session.run({{"x", random_floats({1, 3, 6, 6})}}, {.cancel = token}); });
    EXPECT_EQ(error.code(), ErrorCode::cancelled);
    EXPECT_EQ(error.node(), "a");
  }
  token.reset();
  EXPECT_EQ(elements(session.run({{"x", random_floats({1, 3, 6, 6})}}, {.cancel = token})[0]),
            expected);
}

TEST(Session, ReportsAFallbackOrRefusesIt) {
  const Model integer_product = model({.inputs = {value_info("x", ElementType::i64, {1, 1, 1})},
                                       .nodes = {node("Conv", {"x", "x"}, {"y"})},
                                       .outputs = {"y"}});
  const Tensor x = tensor_of({1, 1, 1}, {std::int64_t{7}});
  Session lenient(integer_product);
  EXPECT_THAT(elements<std::int64_t>(lenient.run({{"x", x}})[0]), ElementsAre(49));
  ASSERT_EQ(lenient.report().fallbacks.size(), 1U);
  EXPECT_EQ(lenient.report().fallbacks[0].node, "y");
  Session strict(integer_product, {.fallback = false});
  EXPECT_EQ(error_from([&] { strict.run({{"x", x}}); }).code(), ErrorCode::unsupported);
}

TEST(Session, LetsGoOfTheCallersTensorsWhenARunEnds) {
  Session session(negation());
  const auto memory = std::make_shared<std::array<float, 2>>();
  session.run({{"x", Tensor::wrap(memory->data(), DType::f32, {1, 2}, {}, memory)}});
  EXPECT_EQ(memory.use_count(), 1);
}

}  // namespace
}  // namespace falconet::testing
