// The C interface, which is the stable binary one. The C++ headers describe the same calls in full.
//
// - A call that can fail gives a status, and writes its results only when that is FALCONET_OK.
// - Handles are opaque. Each is released once, in any order, and releasing null does nothing.
// - A struct that may grow starts with its size. Begin from its _INIT; null options mean the same.
// - Text is UTF-8. Text that is given out lasts as long as the handle that it came from.
// - A session, a generator and a tensor's handle serve one thread at a time. No handle is released
//   while a call uses it.
#ifndef FALCONET_C_H
#define FALCONET_C_H

// NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "falconet/export.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FALCONET_MAX_RANK 12

// Errors and messages.

typedef int32_t falconet_status;
enum {
  FALCONET_OK,
  FALCONET_ERROR_INVALID_ARGUMENT,
  FALCONET_ERROR_INVALID_MODEL,
  FALCONET_ERROR_UNSUPPORTED,
  FALCONET_ERROR_IO,
  FALCONET_ERROR_OUT_OF_MEMORY,
  FALCONET_ERROR_PAST_LIMIT,
  FALCONET_ERROR_TIMEOUT,
  FALCONET_ERROR_CANCELLED,
  FALCONET_ERROR_DEVICE,
  FALCONET_ERROR_INTERNAL,
};

/// Of the latest call that failed on this thread, until the next that does. The node may be empty.
FALCONET_API const char* falconet_error_message(void);
FALCONET_API const char* falconet_error_node(void);

FALCONET_API const char* falconet_version(void);

enum { FALCONET_LOG_DEBUG, FALCONET_LOG_INFO, FALCONET_LOG_WARNING };
typedef void (*falconet_log_callback)(void* user, int32_t level, const char* message);
/// A null callback discards messages. Any thread may call it, and a call that is under way may
/// still use the one before.
FALCONET_API falconet_status falconet_set_log_callback(falconet_log_callback callback, void* user);

/// Memory of the caller's. Unless it is null, `release(user)` is called once the library has let go
/// of it, on any thread, and also if the call that took it fails.
typedef struct {
  void (*release)(void* user);
  void* user;
} falconet_owner;

// The process's limits on what a file may ask for.

typedef struct {
  size_t size;
  int64_t tensor_bytes;
  int64_t memory_bytes;
  int64_t nodes;
  int64_t nesting;
  int64_t picture_pixels;
} falconet_limits;
#define FALCONET_LIMITS_INIT \
  {sizeof(falconet_limits), INT64_C(16) << 30, 0, 1000000, 32, INT64_C(1) << 28}

FALCONET_API falconet_status falconet_set_limits(const falconet_limits* limits);
FALCONET_API falconet_status falconet_get_limits(falconet_limits* limits);
FALCONET_API int64_t falconet_memory_in_use(void);

// Devices. A null device is the CPU.

typedef struct falconet_device falconet_device;

typedef struct {
  size_t size;
  const char* max_isa;
  const char* cache_directory;
  int64_t tuning_milliseconds;
  int64_t choice_milliseconds;
} falconet_device_options;
#define FALCONET_DEVICE_OPTIONS_INIT {sizeof(falconet_device_options), NULL, NULL, 2000, 20000}

/// Calls `each` with the name of each device on this machine.
FALCONET_API falconet_status falconet_list_devices(void (*each)(void* user, const char* name),
                                                   void* user);
/// The same for the instruction sets that it can run, worst first.
FALCONET_API falconet_status falconet_list_isas(void (*each)(void* user, const char* name),
                                                void* user);
FALCONET_API falconet_status falconet_device_open(const char* name,
                                                  const falconet_device_options* options,
                                                  falconet_device** device);
FALCONET_API void falconet_device_release(falconet_device* device);
/// A GPU's name for itself; empty for other devices.
FALCONET_API const char* falconet_device_hardware(const falconet_device* device);

// Tensors.

typedef struct falconet_tensor falconet_tensor;

typedef int32_t falconet_dtype;
enum {
  FALCONET_F32,
  FALCONET_F16,
  FALCONET_BF16,
  FALCONET_F64,
  FALCONET_I8,
  FALCONET_I16,
  FALCONET_I32,
  FALCONET_I64,
  FALCONET_U8,
  FALCONET_U16,
  FALCONET_U32,
  FALCONET_U64,
  FALCONET_BOOL,
};

/// A shape, strides in elements, or an order of axes.
typedef struct {
  int32_t rank;
  int64_t values[FALCONET_MAX_RANK];
} falconet_axes;

typedef struct {
  size_t size;
  bool is_null;
  bool is_writable;
  falconet_dtype dtype;
  falconet_axes shape;
  falconet_axes strides;
  float scale;  ///< Zero unless it is quantized.
  int32_t zero_point;
} falconet_tensor_info;

/// A null tensor, for a run or an operation to size.
FALCONET_API falconet_status falconet_tensor_null(falconet_tensor** tensor);
FALCONET_API falconet_status falconet_tensor_zeros(falconet_dtype dtype, const falconet_axes* shape,
                                                   const falconet_device* device,
                                                   falconet_tensor** tensor);
/// Null strides mean dense, and a null owner means none.
FALCONET_API falconet_status falconet_tensor_wrap(const void* data, bool is_writable,
                                                  falconet_dtype dtype, const falconet_axes* shape,
                                                  const falconet_axes* strides,
                                                  const falconet_owner* owner,
                                                  falconet_tensor** tensor);
FALCONET_API void falconet_tensor_release(falconet_tensor* tensor);

/// Set `info->size` to the struct's sizeof first, here and wherever such a struct is filled.
FALCONET_API falconet_status falconet_tensor_describe(const falconet_tensor* tensor,
                                                      falconet_tensor_info* info);
/// A scale of zero makes it plain again.
FALCONET_API falconet_status falconet_tensor_set_quantization(falconet_tensor* tensor, float scale,
                                                              int32_t zero_point);

// Each view is a handle of its own to the same elements.
FALCONET_API falconet_status falconet_tensor_slice(const falconet_tensor* tensor, int32_t axis,
                                                   int64_t begin, int64_t end, int64_t step,
                                                   falconet_tensor** view);
FALCONET_API falconet_status falconet_tensor_select(const falconet_tensor* tensor, int32_t axis,
                                                    int64_t index, falconet_tensor** view);
FALCONET_API falconet_status falconet_tensor_region(const falconet_tensor* tensor,
                                                    const falconet_axes* start,
                                                    const falconet_axes* size,
                                                    falconet_tensor** view);
FALCONET_API falconet_status falconet_tensor_permute(const falconet_tensor* tensor,
                                                     const falconet_axes* order,
                                                     falconet_tensor** view);
FALCONET_API falconet_status falconet_tensor_reshape(const falconet_tensor* tensor,
                                                     const falconet_axes* shape,
                                                     falconet_tensor** view);
FALCONET_API falconet_status falconet_tensor_broadcast(const falconet_tensor* tensor,
                                                       const falconet_axes* shape,
                                                       falconet_tensor** view);
FALCONET_API falconet_status falconet_tensor_reinterpret(const falconet_tensor* tensor,
                                                         falconet_dtype dtype,
                                                         falconet_tensor** view);
FALCONET_API falconet_status falconet_tensor_view(const falconet_tensor* tensor, int64_t offset,
                                                  const falconet_axes* shape,
                                                  const falconet_axes* strides,
                                                  falconet_tensor** view);

enum { FALCONET_MAP_READ = 1, FALCONET_MAP_WRITE, FALCONET_MAP_READ_WRITE };
/// Gives the first element, and the mapping's strides unless `strides` is null. A handle has one
/// mapping at a time, which lasts until it is unmapped or released. FALCONET_MAP_WRITE may discard
/// the contents, so the caller must then write every element.
FALCONET_API falconet_status falconet_tensor_map(falconet_tensor* tensor, int32_t access,
                                                 void** data, falconet_axes* strides);
FALCONET_API falconet_status falconet_tensor_unmap(falconet_tensor* tensor);

// Operations. A destination that is a null tensor is given new memory. `mask` may be null.

typedef struct {
  size_t size;
  bool wraps;  ///< Otherwise integers saturate.
  double scale;
} falconet_arithmetic_options;
#define FALCONET_ARITHMETIC_OPTIONS_INIT {sizeof(falconet_arithmetic_options), false, 1}

FALCONET_API falconet_status falconet_copy(const falconet_tensor* source,
                                           falconet_tensor* destination,
                                           const falconet_tensor* mask);
FALCONET_API falconet_status falconet_fill(falconet_tensor* destination, const double* values,
                                           size_t count, const falconet_tensor* mask);
FALCONET_API falconet_status falconet_convert(const falconet_tensor* source,
                                              falconet_tensor* destination, double scale,
                                              double shift);
FALCONET_API falconet_status falconet_multiply(const falconet_tensor* a, const falconet_tensor* b,
                                               falconet_tensor* destination,
                                               const falconet_arithmetic_options* options);
FALCONET_API falconet_status falconet_add(const falconet_tensor* a, const falconet_tensor* b,
                                          falconet_tensor* destination,
                                          const falconet_arithmetic_options* options);
FALCONET_API falconet_status falconet_subtract(const falconet_tensor* a, const falconet_tensor* b,
                                               falconet_tensor* destination,
                                               const falconet_arithmetic_options* options);

// Sequences of tensors.

typedef struct falconet_sequence falconet_sequence;

FALCONET_API falconet_status falconet_sequence_create(falconet_sequence** sequence);
FALCONET_API void falconet_sequence_release(falconet_sequence* sequence);
FALCONET_API falconet_status falconet_sequence_append(falconet_sequence* sequence,
                                                      const falconet_tensor* tensor);
FALCONET_API size_t falconet_sequence_length(const falconet_sequence* sequence);
FALCONET_API falconet_status falconet_sequence_get(const falconet_sequence* sequence, size_t index,
                                                   falconet_tensor** tensor);

// Models.

typedef struct falconet_model falconet_model;

typedef struct {
  const void* data;
  size_t length;
  falconet_owner owner;
} falconet_bytes;

typedef struct {
  size_t size;
  const char* name;  ///< What errors call the model.
  /// Gives the whole of an external data file, or false. It is called while the model is opened.
  bool (*external_data)(void* user, const char* location, falconet_bytes* bytes);
  void* user;
  const char* signature;  ///< Of a TFLite file. The default is that of its main graph.
} falconet_model_options;
#define FALCONET_MODEL_OPTIONS_INIT {sizeof(falconet_model_options), NULL, NULL, NULL, NULL}

/// An input or an output, as the file declares it.
typedef struct {
  size_t size;
  const char* name;
  falconet_dtype dtype;
  falconet_axes shape;  ///< An open size is -1, and so is an unknown rank.
  const char* axis_names[FALCONET_MAX_RANK];
  bool is_sequence;
  bool is_optional;
} falconet_value_info;

typedef struct {
  size_t size;
  size_t input_count;
  size_t output_count;
  size_t property_count;
  const char* producer_name;
  const char* producer_version;
  const char* graph_name;
  const char* domain;
  const char* description;
  int64_t model_version;
  int64_t ir_version;
  int64_t opset;  ///< Of the default domain.
} falconet_model_info;

FALCONET_API falconet_status falconet_model_open(const char* path,
                                                 const falconet_model_options* options,
                                                 falconet_model** model);
FALCONET_API falconet_status falconet_model_from_descriptor(int descriptor, uint64_t offset,
                                                            uint64_t length,
                                                            const falconet_model_options* options,
                                                            falconet_model** model);
FALCONET_API falconet_status falconet_model_from_bytes(const falconet_bytes* bytes,
                                                       const falconet_model_options* options,
                                                       falconet_model** model);
FALCONET_API void falconet_model_release(falconet_model* model);
FALCONET_API falconet_status falconet_model_describe(const falconet_model* model,
                                                     falconet_model_info* info);
FALCONET_API falconet_status falconet_model_input(const falconet_model* model, size_t index,
                                                  falconet_value_info* info);
FALCONET_API falconet_status falconet_model_output(const falconet_model* model, size_t index,
                                                   falconet_value_info* info);
FALCONET_API falconet_status falconet_model_property(const falconet_model* model, size_t index,
                                                     const char** key, const char** value);

// Cancelling. A token stays set until it is reset. Cancelling is safe on any thread, and in a
// signal handler.

typedef struct falconet_cancel_token falconet_cancel_token;

FALCONET_API falconet_status falconet_cancel_token_create(falconet_cancel_token** token);
FALCONET_API void falconet_cancel_token_release(falconet_cancel_token* token);
FALCONET_API void falconet_cancel_token_cancel(falconet_cancel_token* token);
FALCONET_API void falconet_cancel_token_reset(falconet_cancel_token* token);
FALCONET_API bool falconet_cancel_token_is_cancelled(const falconet_cancel_token* token);

// Sessions. A call that comes during another, from a callback or a second thread, is an error.

typedef struct falconet_session falconet_session;

enum { FALCONET_PRECISION_FP32, FALCONET_PRECISION_FP16, FALCONET_PRECISION_BF16 };
enum { FALCONET_CORES_BIG, FALCONET_CORES_LITTLE, FALCONET_CORES_ALL };

/// An input that the session feeds itself, with what an output was in the run before.
typedef struct {
  const char* input;
  const char* output;
} falconet_state_pair;

typedef struct {
  size_t size;
  const falconet_device* device;
  int32_t threads;
  int32_t precision;
  const char* const* extra_outputs;
  size_t extra_output_count;
  bool fallback;
  int32_t cores;
  const falconet_state_pair* state;
  size_t state_count;
  int64_t auto_state;  ///< Unless it is zero, "past" and "present" are also paired by name.
} falconet_session_options;
#define FALCONET_SESSION_OPTIONS_INIT \
  {sizeof(falconet_session_options), NULL, 0, 0, NULL, 0, true, FALCONET_CORES_BIG, NULL, 0, 0}

typedef struct {
  const char* name;
  const char* op_type;
} falconet_node;

/// One kernel call, which does the work of one or more nodes. It lasts for the callback.
typedef struct {
  size_t size;
  const falconet_node* nodes;  ///< The main one, and then those fused into it. There may be none.
  size_t node_count;
  const char* primitive;
  const char* kernel;
  const char* device;
  const falconet_axes* input_shapes;
  size_t input_count;
  const falconet_axes* output_shapes;
  size_t output_count;
  int64_t multiply_adds;
  int64_t bytes_read;
  int64_t bytes_written;
  int64_t nanoseconds;
} falconet_step;

typedef struct {
  size_t size;
  int64_t timeout_nanoseconds;  ///< Negative for none.
  const falconet_cancel_token* cancel;
  void (*step_finished)(void* user, const falconet_step* step);  ///< On the thread that runs.
  void* user;
  size_t reserved;  ///< Never read. With 32-bit pointers, the struct would end in padding here.
} falconet_run_options;
#define FALCONET_RUN_OPTIONS_INIT {sizeof(falconet_run_options), -1, NULL, NULL, NULL, 0}

/// An input or an output, with either a tensor or a sequence. Inputs are only read.
typedef struct {
  const char* name;
  falconet_tensor* tensor;
  falconet_sequence* sequence;
} falconet_binding;

typedef struct {
  const char* name;
  falconet_axes shape;
} falconet_input_shape;

typedef struct {
  const char* node;
  const char* device;
  const char* reason;
} falconet_fallback;

/// What a session really uses. Its pointers last until the session's next report.
typedef struct {
  size_t size;
  const char* device;
  const char* isa;
  int32_t precision;
  int32_t threads;
  int32_t cores;  ///< FALCONET_CORES_ALL also where they are all alike.
  const falconet_fallback* fallbacks;
  size_t fallback_count;
  size_t weight_bytes;
  size_t working_bytes;
  int64_t plans_made;
  int64_t weights_packed;
  // The rest is empty or zero unless the device is a GPU.
  const char* hardware;
  const char* cache_problem;
  int64_t kernels_compiled;
  int64_t kernels_loaded;
  // What the latest run asked of its driver.
  int64_t dispatches;
  int64_t argument_bindings;
  int64_t flushes;
  int64_t waits;
  int64_t transfers;
  // On any device.
  size_t state_bytes;
  size_t plan_bytes;
  int64_t planning_nanoseconds;
  const char* choice;
} falconet_report;

FALCONET_API falconet_status falconet_session_create(const falconet_model* model,
                                                     const falconet_session_options* options,
                                                     falconet_session** session);
FALCONET_API falconet_status falconet_session_clone(const falconet_session* session,
                                                    falconet_session** clone);
FALCONET_API void falconet_session_release(falconet_session* session);
FALCONET_API falconet_status falconet_session_prepare(falconet_session* session,
                                                      const falconet_input_shape* shapes,
                                                      size_t count,
                                                      const falconet_run_options* options);
FALCONET_API falconet_status falconet_session_run(
    falconet_session* session, const falconet_binding* inputs, size_t input_count,
    const falconet_binding* outputs, size_t output_count, const falconet_run_options* options);
FALCONET_API falconet_status falconet_session_trim(falconet_session* session);
FALCONET_API falconet_status falconet_session_report(falconet_session* session,
                                                     falconet_report* report);

FALCONET_API size_t falconet_session_state_count(const falconet_session* session);
FALCONET_API falconet_status falconet_session_state_pair(const falconet_session* session,
                                                         size_t index, falconet_state_pair* pair);
/// Makes each binding's tensor a new copy of the state whose input it names.
FALCONET_API falconet_status falconet_session_get_state(const falconet_session* session,
                                                        const falconet_binding* state,
                                                        size_t count);
/// Copies the tensors into the state, all or none of them. The rest of it stays as it is.
FALCONET_API falconet_status falconet_session_set_state(falconet_session* session,
                                                        const falconet_binding* state,
                                                        size_t count);
FALCONET_API falconet_status falconet_session_reset_state(falconet_session* session);

// Text generation. A call that comes during another is an error, except for `generator_tokens`
// from the generator's own callback.

typedef struct falconet_generator falconet_generator;

typedef struct {
  size_t size;
  const falconet_session_options* session;
  int64_t max_context;  ///< Zero for no limit. A full context is FALCONET_ERROR_PAST_LIMIT.
  int64_t prefill_chunk;
} falconet_generator_options;
#define FALCONET_GENERATOR_OPTIONS_INIT {sizeof(falconet_generator_options), NULL, 0, 256}

typedef struct {
  size_t size;
  const int32_t* stop;
  size_t stop_count;
  int32_t top_k;
  float top_p;
  float temperature;  ///< Zero means greedy decoding.
  float repetition_penalty;
  int64_t max_tokens;
  int64_t seed;                                 ///< Negative for a new one in each call.
  bool (*on_token)(void* user, int32_t token);  ///< False ends the reply after this token.
  void* user;
} falconet_generate_options;
#define FALCONET_GENERATE_OPTIONS_INIT \
  {sizeof(falconet_generate_options), NULL, 0, 0, 1, 0, 1, 200, -1, NULL, NULL}

/// Token ids that last until the generator next generates, appends, rewinds or is reset.
typedef struct {
  const int32_t* ids;
  size_t count;
} falconet_tokens;

enum { FALCONET_LOGITS_LAST, FALCONET_LOGITS_ALL };

FALCONET_API falconet_status falconet_generator_create(const falconet_model* model,
                                                       const falconet_generator_options* options,
                                                       falconet_generator** generator);
FALCONET_API falconet_status falconet_generator_clone(const falconet_generator* generator,
                                                      falconet_generator** clone);
FALCONET_API void falconet_generator_release(falconet_generator* generator);
/// `reply` may be null.
FALCONET_API falconet_status falconet_generator_generate(falconet_generator* generator,
                                                         const int32_t* prompt, size_t count,
                                                         const falconet_generate_options* options,
                                                         const falconet_run_options* run_options,
                                                         falconet_tokens* reply);
/// Makes `logits` a new float32 tensor: [vocabulary] for the last token, or [count,vocabulary].
FALCONET_API falconet_status falconet_generator_append(falconet_generator* generator,
                                                       const int32_t* tokens, size_t count,
                                                       int32_t which,
                                                       const falconet_run_options* run_options,
                                                       falconet_tensor* logits);
FALCONET_API falconet_status falconet_generator_rewind(falconet_generator* generator,
                                                       int64_t count);
FALCONET_API falconet_status falconet_generator_reset(falconet_generator* generator);
FALCONET_API falconet_status falconet_generator_tokens(const falconet_generator* generator,
                                                       falconet_tokens* context);
FALCONET_API falconet_status falconet_generator_report(falconet_generator* generator,
                                                       falconet_report* report);

// Pictures.

enum {
  FALCONET_FORMAT_RGB,
  FALCONET_FORMAT_BGR,
  FALCONET_FORMAT_RGBA,
  FALCONET_FORMAT_BGRA,
  FALCONET_FORMAT_GREY,
  FALCONET_FORMAT_NV21,
  FALCONET_FORMAT_NV12,
  FALCONET_FORMAT_I420,
  FALCONET_FORMAT_YUYV,
  FALCONET_FORMAT_UYVY,
  FALCONET_FORMAT_RGB16,
  FALCONET_FORMAT_BGR16,
  FALCONET_FORMAT_RGBA16,
  FALCONET_FORMAT_BGRA16,
  FALCONET_FORMAT_GREY16,
};
enum {
  FALCONET_YUV_BT601_VIDEO,
  FALCONET_YUV_BT601_FULL,
  FALCONET_YUV_BT709_VIDEO,
  FALCONET_YUV_BT709_FULL
};
enum {
  FALCONET_FIT_STRETCH,
  FALCONET_FIT_LETTERBOX,
  FALCONET_FIT_LETTERBOX_TOP_LEFT,
  FALCONET_FIT_CROP
};
enum { FALCONET_SAMPLING_NEAREST, FALCONET_SAMPLING_BILINEAR, FALCONET_SAMPLING_AREA };
enum { FALCONET_ORDER_RGB, FALCONET_ORDER_BGR };
enum { FALCONET_LAYOUT_AUTOMATIC, FALCONET_LAYOUT_NCHW, FALCONET_LAYOUT_NHWC };

/// Strides are in bytes. Zeros mean no gaps.
typedef struct {
  const uint8_t* data;
  ptrdiff_t row_stride;
  ptrdiff_t pixel_stride;
} falconet_plane;

/// The planes are Y, U and V, and then all strides must be given. With only the first, any others
/// follow it in the same buffer.
typedef struct {
  int32_t format;
  int32_t width;
  int32_t height;
  int32_t yuv_space;
  falconet_plane planes[3];
} falconet_image;

typedef struct {
  int32_t left, top, width, height;
} falconet_region;

/// Row by row; it multiplies the column (x, y, 1).
typedef struct {
  double matrix[9];
} falconet_transform;

/// How a tensor holds a picture, and for `falconet_to_tensor` how the picture gets there.
typedef struct {
  size_t size;
  int32_t layout;
  int32_t order;
  float mean[3];
  float deviation[3];  ///< All zeros for the default.
  float padding[3];
  int32_t rotation;
  bool mirror;
  int32_t fit;
  int32_t sampling;
  const falconet_region* crop;
  const falconet_transform* warp;
} falconet_picture_options;
// clang-format off
#define FALCONET_PICTURE_OPTIONS_INIT                                               \
  {sizeof(falconet_picture_options), FALCONET_LAYOUT_AUTOMATIC, FALCONET_ORDER_RGB, \
   {0, 0, 0}, {0, 0, 0}, {114, 114, 114}, 0, false, FALCONET_FIT_STRETCH,           \
   FALCONET_SAMPLING_BILINEAR, NULL, NULL}
// clang-format on

/// Borrows the elements of a host tensor.
FALCONET_API falconet_status falconet_image_of(const falconet_tensor* pixels, int32_t format,
                                               falconet_image* image);
/// `back` may be null.
FALCONET_API falconet_status falconet_to_tensor(const falconet_image* image,
                                                falconet_tensor* tensor,
                                                const falconet_picture_options* options,
                                                falconet_transform* back);
FALCONET_API falconet_status falconet_to_picture(const falconet_tensor* tensor,
                                                 falconet_tensor* pixels, int32_t format,
                                                 const falconet_picture_options* options);
/// The smallest [height,width] in multiples of `stride` that holds an image letterboxed to
/// `longest_side`.
FALCONET_API falconet_status falconet_letterbox_shape(int32_t width, int32_t height,
                                                      int32_t longest_side, int32_t stride,
                                                      falconet_axes* shape);
/// Takes each of three points to its partner by an affine map, or each of four by a perspective
/// one. A point is an x and a y.
FALCONET_API falconet_status falconet_transform_from_points(const double* from, const double* to,
                                                            size_t count,
                                                            falconet_transform* transform);
FALCONET_API falconet_status falconet_transform_invert(const falconet_transform* transform,
                                                       falconet_transform* inverse);

// Detections.

enum {
  FALCONET_HEAD_YOLOX,
  FALCONET_HEAD_YOLOV5,
  FALCONET_HEAD_YOLOV8,
  FALCONET_HEAD_END2END,
  FALCONET_HEAD_RTDETR
};

typedef struct {
  float left, top, right, bottom;
  float score;
  int32_t label;
  int32_t candidate;
} falconet_detection;

typedef struct {
  float x, y, score;
} falconet_keypoint;

/// A centre, a size, and radians clockwise.
typedef struct {
  float x, y, width, height, angle;
} falconet_rotated_box;

typedef struct {
  size_t size;
  int32_t head;
  int32_t input_width;
  int32_t input_height;
  float min_score;
  int32_t keypoints;
  int32_t extras;
  bool across_classes;
  float max_overlap;  ///< One suppresses nothing.
  int32_t keypoint_values;
  int32_t rotated;  ///< Zero or one.
} falconet_detector_options;
#define FALCONET_DETECTOR_OPTIONS_INIT \
  {sizeof(falconet_detector_options), FALCONET_HEAD_YOLOV8, 0, 0, 0.25F, 0, 0, false, 0.45F, 3, 0}

/// Decodes and suppresses, and writes up to `capacity` detections, the best first. The handle keeps
/// the room for the candidates, so that the next frame allocates nothing unless its boxes are
/// rotated.
FALCONET_API falconet_status falconet_detect(falconet_tensor* output,
                                             const falconet_detector_options* options,
                                             falconet_detection* detections, size_t capacity,
                                             size_t* count);
/// The same for the two outputs of a DETR.
FALCONET_API falconet_status falconet_decode_queries(falconet_tensor* logits,
                                                     const falconet_tensor* boxes,
                                                     const falconet_detector_options* options,
                                                     falconet_detection* detections,
                                                     size_t capacity, size_t* count);
/// Maps the box by `back`, unless that is null.
FALCONET_API falconet_status falconet_decode_rotated_box(const falconet_tensor* output,
                                                         const falconet_detector_options* options,
                                                         const falconet_detection* detection,
                                                         const falconet_transform* back,
                                                         falconet_rotated_box* box);
/// The detection has been mapped back, and `mask` is uint8 [height,width] of the picture.
FALCONET_API falconet_status falconet_decode_mask(const falconet_tensor* output,
                                                  const falconet_tensor* prototypes,
                                                  const falconet_detector_options* options,
                                                  const falconet_detection* detection,
                                                  const falconet_transform* back,
                                                  falconet_tensor* mask);
/// Writes `options->keypoints` of them.
FALCONET_API falconet_status falconet_decode_keypoints(const falconet_tensor* output,
                                                       const falconet_detector_options* options,
                                                       const falconet_detection* detection,
                                                       falconet_keypoint* keypoints);
/// `offsets` may be null.
FALCONET_API falconet_status falconet_decode_heatmaps(const falconet_tensor* heatmaps,
                                                      const falconet_tensor* offsets,
                                                      int32_t input_width, int32_t input_height,
                                                      falconet_keypoint* keypoints, size_t count);
FALCONET_API falconet_status falconet_map_detections_back(falconet_detection* detections,
                                                          size_t count,
                                                          const falconet_transform* back,
                                                          int32_t width, int32_t height);
FALCONET_API falconet_status falconet_map_keypoints_back(falconet_keypoint* keypoints, size_t count,
                                                         const falconet_transform* back);
/// The pixels that a detection's box touches, as a crop.
FALCONET_API falconet_status falconet_region_of(const falconet_detection* detection,
                                                falconet_region* region);

// Android. Only a build for it has these two.

struct AAssetManager;

/// Reads a model straight from the APK, unless that compresses it.
FALCONET_API falconet_status falconet_model_open_asset(struct AAssetManager* assets,
                                                       const char* path,
                                                       const falconet_model_options* options,
                                                       falconet_model** model);
/// Sets the log callback to one that writes to logcat, under the tag "falconet".
FALCONET_API falconet_status falconet_log_to_logcat(void);

// Picture files and drawing. These are in falconet::files, apart from the runtime.

FALCONET_API falconet_status falconet_read_picture(const char* path, falconet_tensor** pixels);
FALCONET_API falconet_status falconet_decode_picture(const void* content, size_t size,
                                                     falconet_tensor** pixels);
FALCONET_API falconet_status falconet_write_picture(const char* path, const falconet_tensor* pixels,
                                                    int32_t quality);
/// `boxes` is null, or has a rotated box for each detection.
FALCONET_API falconet_status falconet_draw_detections(falconet_tensor* pixels,
                                                      const falconet_detection* detections,
                                                      const falconet_rotated_box* boxes,
                                                      size_t count, const char* const* labels,
                                                      size_t label_count);
FALCONET_API falconet_status falconet_draw_keypoints(falconet_tensor* pixels,
                                                     const falconet_keypoint* keypoints,
                                                     size_t count, float min_score);
FALCONET_API falconet_status falconet_draw_mask(falconet_tensor* pixels,
                                                const falconet_tensor* mask, int32_t label);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size)

#endif
