target_sources(falconet PRIVATE
  conventions.cpp
  orientation.cpp
)

# As in the folder above, but each table is in the namespace tflite.
foreach(family detection elementwise indexing layers movement pooling recurrent reduction shape)
  target_sources(falconet PRIVATE ${family}.cpp)
  falconet_add_table_row(operator_families tflite::${family}_operators SOURCE ${family}.cpp)
endforeach()
