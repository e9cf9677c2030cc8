package framework

// Factory builds a policy for a cluster that is still empty. It runs once for
// each place where the configuration names the policy, and also to check a
// configuration, so it must start nothing.
type Factory func(cluster Cluster, args Args) (Policy, error)

// Args are a policy's arguments in the configuration.
type Args interface {
	// Decode fills the struct that into points to, over the defaults that it
	// holds. An unknown field is an error.
	Decode(into any) error
}
