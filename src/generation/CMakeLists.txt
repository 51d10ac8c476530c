target_sources(falconet PRIVATE
  cache_buffers.cpp
  context.cpp
  decoder.cpp
  decoder_model.cpp
  generator.cpp
  length_switches.cpp
  logits_to_keep.cpp
  sampler.cpp
)
