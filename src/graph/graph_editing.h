// Adds values and nodes to a copy of a graph.
#pragma once

#include "graph/graph.h"

namespace falconet {

/// A new value. It may share its name with another, which searches by name then find first.
NameId add_name(Graph& graph, std::string_view name);

NameId add_input(ModelFile& file, ValueInfo declared);

/// An int64 initializer of shape [1].
NameId add_integer(Graph& graph, std::string_view name, std::int64_t value);

/// A node of the default domain, which is named after its output.
GraphNode make_node(const Graph& graph, std::string_view type, std::vector<NameId> inputs,
                    NameId output, std::vector<Attribute> attributes = {});

}  // namespace falconet
