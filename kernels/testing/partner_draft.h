#pragma once

#include "kernels/testing/node_draft.h"

// Ready-made `draw` functions, and their parts, for element-wise operators.
namespace temper {

// Returns a shape for the other input of an operator with two inputs. Before opset 7 it also sets
// the attributes that say how that input broadcasts.
Dims DrawPartner(NodeDraft& draft);

// These complete a node with the subject alone, with one more input, or with any number more. They
// always return true.
bool DrawAlone(NodeDraft& draft);
bool DrawPair(NodeDraft& draft);
bool DrawList(NodeDraft& draft);
// As DrawPair, but the subject comes first if it is an integer, and the divisor then has no zero.
bool DrawQuotient(NodeDraft& draft);

}  // namespace temper
