// The promises of the C interface. examples/detect.c is built as C, and run by the Python tests.
#include <gmock/gmock.h>

#include "falconet/c.h"
#include "support/allocations.h"
#include "support/onnx_writer.h"
#include "support/toy_decoder.h"

namespace falconet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Releases a handle, and passes for one or for the place of one.
template <typename T, void (*Release)(T*)>
class Held {
 public:
  Held() = default;
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { Release(handle_); }

  operator T*() const { return handle_; }
  T** place() { return &handle_; }

 private:
  T* handle_ = nullptr;
};

using HeldTensor = Held<falconet_tensor, falconet_tensor_release>;
using HeldModel = Held<falconet_model, falconet_model_release>;
using HeldSession = Held<falconet_session, falconet_session_release>;

void succeed(falconet_status status) {
  EXPECT_EQ(status, FALCONET_OK) << falconet_error_message();
}

template <typename T>
void wrap(T* data, const falconet_axes& shape, HeldTensor& tensor) {
  succeed(falconet_tensor_wrap(data, !std::is_const_v<T>,
                               static_cast<falconet_dtype>(dtype_of<T>()), &shape, nullptr, nullptr,
                               tensor.place()));
}

std::vector<float> floats_of(falconet_tensor* tensor, std::size_t count) {
  void* data = nullptr;
  succeed(falconet_tensor_map(tensor, FALCONET_MAP_READ, &data, nullptr));
  std::vector<float> values(static_cast<float*>(data), static_cast<float*>(data) + count);
  succeed(falconet_tensor_unmap(tensor));
  return values;
}

void count_call(void* counter) {
  ++*static_cast<int*>(counter);
}

class CSession : public ::testing::Test {
 protected:
  CSession() {
    const falconet_bytes bytes{content.data(), content.size(), {}};
    succeed(falconet_model_from_bytes(&bytes, nullptr, model.place()));
    succeed(falconet_session_create(model, nullptr, session.place()));
    wrap(values.data(), {2, {1, 2}}, x);
    succeed(falconet_tensor_null(y.place()));
  }

  falconet_status run(const falconet_run_options* options = nullptr, const char* name = "x") {
    const falconet_binding input{name, x, nullptr};
    const falconet_binding output{"y", y, nullptr};
    return falconet_session_run(session, &input, 1, &output, 1, options);
  }

  const std::string content = model_bytes({.inputs = {value_info("x", ElementType::f32, {-1, 2})},
                                           .nodes = {node("Neg", {"x"}, {"y"})},
                                           .outputs = {"y"}});
  const std::array<float, 2> values{1, -2};
  HeldModel model;
  HeldSession session;
  HeldTensor x;
  HeldTensor y;
};

TEST_F(CSession, RunsAndThenAllocatesNothing) {
  const falconet_input_shape shape{"x", {2, {1, 2}}};
  succeed(falconet_session_prepare(session, &shape, 1, nullptr));
  succeed(run());
  EXPECT_THAT(floats_of(y, 2), ElementsAre(-1, 2));
  const std::int64_t before = allocation_count();
  const falconet_status status = run();
  EXPECT_EQ(allocation_count(), before);
  succeed(status);

  falconet_report report{};
  report.size = sizeof(report);
  succeed(falconet_session_report(session, &report));
  EXPECT_STREQ(report.device, "cpu");
  EXPECT_EQ(report.plans_made, 1);
}

TEST_F(CSession, DescribesItsModel) {
  falconet_value_info input{};
  input.size = sizeof(input);
  succeed(falconet_model_input(model, 0, &input));
  EXPECT_STREQ(input.name, "x");
  EXPECT_THAT(std::span(input.shape.values, input.shape.rank), ElementsAre(-1, 2));
  EXPECT_EQ(falconet_model_output(model, 1, &input), FALCONET_ERROR_INVALID_ARGUMENT);
}

TEST_F(CSession, FailsByStatusAndStillWorks) {
  EXPECT_EQ(run(nullptr, "z"), FALCONET_ERROR_INVALID_ARGUMENT);
  EXPECT_THAT(falconet_error_message(), HasSubstr("no input named \"z\""));
  EXPECT_EQ(run(nullptr, nullptr), FALCONET_ERROR_INVALID_ARGUMENT);

  Held<falconet_cancel_token, falconet_cancel_token_release> token;
  succeed(falconet_cancel_token_create(token.place()));
  falconet_run_options options = FALCONET_RUN_OPTIONS_INIT;
  options.cancel = token;
  falconet_cancel_token_cancel(token);
  EXPECT_TRUE(falconet_cancel_token_is_cancelled(token));
  EXPECT_EQ(run(&options), FALCONET_ERROR_CANCELLED);
  falconet_cancel_token_reset(token);
  options.timeout_nanoseconds = 0;
  EXPECT_EQ(run(&options), FALCONET_ERROR_TIMEOUT);
  succeed(run());
}

TEST_F(CSession, TellsOfEachStepAndLetsNoExceptionOut) {
  std::string told;
  falconet_run_options options = FALCONET_RUN_OPTIONS_INIT;
  options.user = &told;
  options.step_finished = [](void* user, const falconet_step* step) {
    *static_cast<std::string*>(user) +=
        step->nodes[0].op_type + std::to_string(step->output_shapes[0].values[1]);
  };
  succeed(run(&options));
  EXPECT_EQ(told, "Neg2");
  options.step_finished = [](void*, const falconet_step*) { throw std::logic_error("mine"); };
  EXPECT_EQ(run(&options), FALCONET_ERROR_INTERNAL);
}

TEST_F(CSession, RefusesACallFromItsOwnCallback) {
  falconet_run_options options = FALCONET_RUN_OPTIONS_INIT;
  options.user = static_cast<falconet_session*>(session);
  options.step_finished = [](void* user, const falconet_step*) {
    EXPECT_EQ(falconet_session_trim(static_cast<falconet_session*>(user)),
              FALCONET_ERROR_INVALID_ARGUMENT);
  };
  succeed(run(&options));
  EXPECT_THAT(falconet_error_message(), HasSubstr("in another call"));
  EXPECT_THAT(floats_of(y, 2), ElementsAre(-1, 2));
  succeed(falconet_session_trim(session));
}

TEST_F(CSession, CarriesStateUnlessItsOptionsPredateThat) {
  const falconet_state_pair pair{"x", "y"};
  falconet_session_options options = FALCONET_SESSION_OPTIONS_INIT;
  options.state = &pair;
  options.state_count = 1;
  HeldSession stateful;
  succeed(falconet_session_create(model, &options, stateful.place()));
  falconet_state_pair found{};
  succeed(falconet_session_state_pair(stateful, 0, &found));
  EXPECT_STREQ(found.output, "y");

  const falconet_binding given{"x", x, nullptr};
  const falconet_binding wanted{"x", y, nullptr};
  succeed(falconet_session_set_state(stateful, &given, 1));
  succeed(falconet_session_run(stateful, nullptr, 0, nullptr, 0, nullptr));
  succeed(falconet_session_get_state(stateful, &wanted, 1));
  EXPECT_THAT(floats_of(y, 2), ElementsAre(-1, 2));
  succeed(falconet_session_reset_state(stateful));
  succeed(falconet_session_get_state(stateful, &wanted, 1));
  falconet_tensor_info info{};
  info.size = sizeof(info);
  succeed(falconet_tensor_describe(y, &info));
  EXPECT_THAT(std::span(info.shape.values, info.shape.rank), ElementsAre(0, 2));
  EXPECT_EQ(falconet_session_get_state(session, &wanted, 1), FALCONET_ERROR_INVALID_ARGUMENT);

  options.size = offsetof(falconet_session_options, state);
  HeldSession plain;
  succeed(falconet_session_create(model, &options, plain.place()));
  EXPECT_EQ(falconet_session_state_count(plain), 0);
}

class CGenerator : public ::testing::Test {
 protected:
  CGenerator() {
    const falconet_bytes bytes{content.data(), content.size(), {}};
    HeldModel model;
    succeed(falconet_model_from_bytes(&bytes, nullptr, model.place()));
    falconet_generator_options limited = FALCONET_GENERATOR_OPTIONS_INIT;
    limited.max_context = 8;
    succeed(falconet_generator_create(model, &limited, generator.place()));
  }

  falconet_status generate() {
    return falconet_generator_generate(generator, prompt.data(), 3, &options, nullptr, &tokens);
  }
  std::vector<Token> ids() const { return {tokens.ids, tokens.ids + tokens.count}; }

  const std::string content = toy_decoder_bytes();
  const std::vector<Token> prompt = {3, 1, 4};
  Held<falconet_generator, falconet_generator_release> generator;
  falconet_generate_options options = FALCONET_GENERATE_OPTIONS_INIT;
  falconet_tokens tokens{};
};

TEST_F(CGenerator, RepliesUntilAStopTokenItsCallbackOrAFullContext) {
  const Token stop = toy_reply(prompt, 4).back();
  options.stop = &stop;
  options.stop_count = 1;
  succeed(generate());
  EXPECT_EQ(ids(), toy_reply(prompt, 3));
  EXPECT_EQ(generate(), FALCONET_ERROR_PAST_LIMIT);

  succeed(falconet_generator_reset(generator));
  Token told = -1;
  options.user = &told;
  options.on_token = [](void* user, std::int32_t token) {
    *static_cast<Token*>(user) = token;
    return false;
  };
  succeed(generate());
  EXPECT_EQ(told, toy_next(prompt));
  succeed(falconet_generator_rewind(generator, 1));
  succeed(falconet_generator_tokens(generator, &tokens));
  EXPECT_EQ(ids(), prompt);
}

TEST_F(CGenerator, ScoresClonesAndReports) {
  Held<falconet_generator, falconet_generator_release> clone;
  succeed(falconet_generator_clone(generator, clone.place()));
  HeldTensor logits;
  succeed(falconet_tensor_null(logits.place()));
  succeed(falconet_generator_append(clone, prompt.data(), 3, FALCONET_LOGITS_ALL, nullptr, logits));
  EXPECT_EQ(floats_of(logits, 3 * toy_vocabulary)[2 * toy_vocabulary + toy_next(prompt)], 1);
  falconet_report report{};
  report.size = sizeof(report);
  succeed(falconet_generator_report(clone, &report));
  // The cache has room for the whole context, and for padding three tokens to that length.
  EXPECT_EQ(report.state_bytes, (8 + 5) * sizeof(std::int64_t));
  EXPECT_GT(report.plan_bytes, 0U);
  EXPECT_GT(report.planning_nanoseconds, 0);
  EXPECT_EQ(falconet_generator_reset(nullptr), FALCONET_ERROR_INVALID_ARGUMENT);
}

// An earlier library would take what a later struct's last padding holds for an option.
TEST(CInterface, NoStructOfOptionsEndsInPadding) {
  const auto ends = []<typename T, typename Field>(Field T::* last) {
    const T options{};
    return static_cast<const void*>(&(options.*last) + 1) == &options + 1;
  };
  EXPECT_TRUE(ends(&falconet_limits::picture_pixels));
  EXPECT_TRUE(ends(&falconet_device_options::choice_milliseconds));
  EXPECT_TRUE(ends(&falconet_arithmetic_options::scale));
  EXPECT_TRUE(ends(&falconet_model_options::signature));
  EXPECT_TRUE(ends(&falconet_session_options::auto_state));
  EXPECT_TRUE(ends(&falconet_generator_options::prefill_chunk));
  EXPECT_TRUE(ends(&falconet_generate_options::user));
  EXPECT_TRUE(ends(&falconet_run_options::reserved));
  EXPECT_TRUE(ends(&falconet_picture_options::warp));
  EXPECT_TRUE(ends(&falconet_detector_options::rotated));
}

TEST(CInterface, ListsWhatTheMachineHas) {
  std::vector<std::string> names;
  const auto add = [](void* list, const char* name) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
  };
  succeed(falconet_list_isas(add, &names));
  EXPECT_EQ(names, Device::available_isas());
  EXPECT_EQ(falconet_list_devices(nullptr, nullptr), FALCONET_ERROR_INVALID_ARGUMENT);
  EXPECT_STREQ(falconet_device_hardware(nullptr), "");
}

TEST_F(CSession, TakesStructsOfEarlierAndLaterVersions) {
  falconet_run_options earlier = FALCONET_RUN_OPTIONS_INIT;
  earlier.size = offsetof(falconet_run_options, timeout_nanoseconds);
  earlier.timeout_nanoseconds = 0;
  succeed(run(&earlier));

  struct {
    falconet_run_options known = FALCONET_RUN_OPTIONS_INIT;
    std::int64_t novelty = 0;
  } later;
  later.known.size = sizeof(later);
  succeed(run(&later.known));
  later.novelty = 1;
  EXPECT_EQ(run(&later.known), FALCONET_ERROR_UNSUPPORTED);
  later.known.size = 0;
  EXPECT_EQ(run(&later.known), FALCONET_ERROR_INVALID_ARGUMENT);

  falconet_tensor_info info{};
  info.size = offsetof(falconet_tensor_info, strides);
  succeed(falconet_tensor_describe(y, &info));
  EXPECT_EQ(info.shape.rank, 2);
  EXPECT_EQ(info.strides.rank, 0);
}

TEST(CInterface, ReleasesTheCallersMemoryOnceEvenOnFailure) {
  int releases = 0;
  const falconet_bytes damaged{"not a model", 11, {count_call, &releases}};
  HeldModel model;
  EXPECT_EQ(falconet_model_from_bytes(&damaged, nullptr, model.place()),
            FALCONET_ERROR_INVALID_MODEL);
  EXPECT_EQ(releases, 1);

  const float value = 0;
  const falconet_axes shape{1, {1}};
  falconet_tensor* tensor = nullptr;
  falconet_tensor* view = nullptr;
  succeed(
      falconet_tensor_wrap(&value, false, FALCONET_F32, &shape, nullptr, &damaged.owner, &tensor));
  succeed(falconet_tensor_select(tensor, 0, 0, &view));
  falconet_tensor_release(tensor);
  EXPECT_EQ(releases, 1);
  falconet_tensor_release(view);
  EXPECT_EQ(releases, 2);
}

TEST(CInterface, OperatesOnViews) {
  std::array<float, 6> values{1, 2, 3, 4, 5, 6};
  const falconet_axes order{2, {1, 0}};
  HeldTensor x;
  HeldTensor turned;
  HeldTensor result;
  wrap(values.data(), {2, {2, 3}}, x);
  succeed(falconet_tensor_permute(x, &order, turned.place()));
  succeed(falconet_tensor_null(result.place()));
  succeed(falconet_multiply(turned, turned, result, nullptr));
  succeed(falconet_convert(result, result, 2, 1));
  EXPECT_THAT(floats_of(result, 6), ElementsAre(3, 33, 9, 51, 19, 73));
  const std::array<double, 2> pixel{7, 8};
  succeed(falconet_fill(turned, pixel.data(), 2, nullptr));
  EXPECT_THAT(values, ElementsAre(7, 7, 7, 8, 8, 8));
  EXPECT_EQ(falconet_tensor_reinterpret(x, 99, result.place()), FALCONET_ERROR_INVALID_ARGUMENT);
}

TEST(CInterface, TakesAFrameToKeypointsInItsOwnPixels) {
  const std::vector<std::uint8_t> frame(8 * 6, 128);
  const falconet_image image{
      FALCONET_FORMAT_NV21, 8, 4, FALCONET_YUV_BT601_FULL, {{frame.data(), 0, 0}}};
  std::array<float, 16> elements{};
  HeldTensor input;
  wrap(elements.data(), {3, {1, 4, 4}}, input);
  falconet_picture_options preparation = FALCONET_PICTURE_OPTIONS_INIT;
  preparation.fit = FALCONET_FIT_LETTERBOX;
  falconet_transform back;
  succeed(falconet_to_tensor(&image, input, &preparation, &back));
  EXPECT_NEAR(elements[0] * 255, 114, 1e-3);
  EXPECT_NEAR(elements[4] * 255, 128, 1e-3);

  const std::array<float, 8> candidate{2, 2, 2, 1, 0.5F, 1, 3, 1};
  HeldTensor output;
  wrap(candidate.data(), {2, {8, 1}}, output);
  falconet_detector_options detector = FALCONET_DETECTOR_OPTIONS_INIT;
  detector.keypoints = 1;
  falconet_detection found;
  falconet_keypoint point;
  std::size_t count = 0;
  succeed(falconet_detect(output, &detector, &found, 1, &count));
  ASSERT_EQ(count, 1);
  succeed(falconet_detect(output, &detector, nullptr, 0, &count));
  EXPECT_EQ(count, 0);
  succeed(falconet_decode_keypoints(output, &detector, &found, &point));
  succeed(falconet_map_detections_back(&found, 1, &back, 8, 4));
  succeed(falconet_map_keypoints_back(&point, 1, &back));
  EXPECT_THAT((std::array{found.left, found.top, found.right, found.bottom, point.x, point.y}),
              ElementsAre(2, 1, 6, 3, 2, 4));
}

TEST(CInterface, DecodesRotatedBoxesMasksAndQueries) {
  const falconet_transform doubles{{2, 0, 0, 0, 2, 0, 0, 0, 1}};
  const std::array<float, 7> row{1, 1, 2, 1, 0.5F, 3, 1};
  HeldTensor output;
  wrap(row.data(), {2, {1, 7}}, output);
  falconet_detector_options detector = FALCONET_DETECTOR_OPTIONS_INIT;
  detector.head = FALCONET_HEAD_END2END;
  detector.input_width = detector.input_height = 2;
  detector.rotated = 1;
  falconet_detection found;
  falconet_rotated_box box;
  std::size_t count = 0;
  succeed(falconet_detect(output, &detector, &found, 1, &count));
  succeed(falconet_decode_rotated_box(output, &detector, &found, &doubles, &box));
  EXPECT_THAT((std::array{box.x, box.y, box.width, box.height, box.angle}),
              ::testing::Pointwise(::testing::FloatEq(), {2, 2, 4, 2, 1}));

  detector.rotated = 0;
  detector.extras = 1;
  const std::array<float, 4> values{1, -1, 1, -1};
  HeldTensor prototypes;
  wrap(values.data(), {3, {1, 2, 2}}, prototypes);
  const falconet_axes size{2, {2, 4}};
  HeldTensor mask;
  succeed(falconet_tensor_zeros(FALCONET_U8, &size, nullptr, mask.place()));
  found = {0.5F, 1, 4, 2, 0.5F, 3, 0};
  succeed(falconet_decode_mask(output, prototypes, &detector, &found, &doubles, mask));
  falconet_image image;
  succeed(falconet_image_of(mask, FALCONET_FORMAT_GREY, &image));
  EXPECT_THAT(std::vector(image.planes[0].data, image.planes[0].data + 8),
              ElementsAre(0, 0, 0, 0, 0, 255, 0, 0));
  falconet_region region;
  succeed(falconet_region_of(&found, &region));
  EXPECT_THAT((std::array{region.left, region.top, region.width, region.height}),
              ElementsAre(0, 1, 4, 1));

  const std::array<float, 4> shares{0.5F, 0.5F, 1, 0.5F};
  HeldTensor logits;
  HeldTensor boxes;
  wrap(values.data(), {2, {1, 2}}, logits);
  wrap(shares.data(), {2, {1, 4}}, boxes);
  succeed(falconet_decode_queries(logits, boxes, &detector, &found, 1, &count));
  EXPECT_THAT((std::array{found.left, found.top, found.right, found.bottom}),
              ElementsAre(0, 0.5, 2, 1.5));
}

}  // namespace
}  // namespace falconet::testing
