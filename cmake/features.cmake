# The features that a build can leave out, a row for each. feature_selection.cmake explains the
# columns. A row comes after those that it needs.

falconet_feature(onnx
  SUMMARY "reading ONNX files"
  SOURCES src/onnx/
  ENTRY_POINTS onnx/reader.h onnx::model_reader
  NEEDED_BY FALCONET_BUILD_TOOLS)

falconet_feature(tflite
  SUMMARY "reading TFLite files, and their operators"
  SOURCES src/tflite/ src/ops/tflite/
  ENTRY_POINTS tflite/reader.h tflite::model_reader)

falconet_feature(integers
  SUMMARY "the int8 kernels"
  SOURCES src/passes/quantization/ src/backends/cpu/integers/ src/backends/cpu/kernels/integers/
          src/backends/cpu/winograd/integer_winograd.cpp
  ENTRY_POINTS passes/passes.h compute_in_integers)

falconet_feature(winograd
  SUMMARY "Winograd convolution"
  SOURCES src/backends/cpu/winograd/ src/backends/cpu/kernels/winograd/
          src/backends/cpu/kernels/integers/integer_winograd.cpp)

falconet_feature(attention
  SUMMARY "the attention and rotary embedding operators, and the attention kernels"
  SOURCES src/ops/attention.cpp src/ops/fused_attention.cpp src/ops/group_query_attention.cpp
          src/ops/heads.cpp src/ops/linear_attention.cpp src/ops/quantized_cache.cpp
          src/backends/cpu/attention/ src/backends/cpu/kernels/attention/)

falconet_feature(recurrent
  SUMMARY "LSTM, GRU and RNN"
  SOURCES src/ops/recurrent.cpp src/backends/reference/recurrent.cpp
          src/backends/cpu/recurrent.cpp src/backends/gpu/kernels/recurrent.cpp
  ENTRY_POINTS backends/reference/compute.h reference::recurrent_loops
               backends/gpu/kernels/primitives.h gpu::recurrent_writer)

falconet_feature(eager
  SUMMARY "copy, fill, convert and arithmetic on tensors"
  SOURCES src/eager/arithmetic.cpp src/eager/conversion.cpp src/eager/dispatch.cpp
          src/eager/entry_point.cpp src/eager/expression_builder.cpp src/eager/movement.cpp
          src/eager/plan.cpp
  ENTRY_POINTS runtime/eager_operations.h eager_operations)

falconet_feature(pictures
  SUMMARY "converting pictures to tensors and back"
  NEEDS eager
  SOURCES src/image/to_picture.cpp src/image/to_tensor.cpp src/backends/reference/picture.cpp
          src/backends/cpu/pictures/ src/backends/cpu/kernels/pictures/
          src/backends/gpu/kernels/picture.cpp
  ENTRY_POINTS image/conversions.h to_tensor_entry to_picture_entry letterbox_shape_entry
               backends/reference/compute.h reference::picture_loops
               backends/gpu/kernels/primitives.h gpu::picture_writer)
