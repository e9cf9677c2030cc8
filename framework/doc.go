// Package framework is all that a policy sees: the data of the cluster model,
// and the interfaces a policy may implement.
//
// The data are plain structs, because policies read them in the engine's
// innermost loop. Policies never write them.
package framework
