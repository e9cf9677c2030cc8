// Package app is the berth command, with room for policies of one's own.
//
//	func main() { os.Exit(app.Main(app.Policies{"Deadline": deadline.New})) }
//
// A policy takes part once the configuration names it: in a profile if it
// scores nodes, and else in the top-level list of policies.
package app

import (
	"context"
	"os"

	"github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cli"
)

// Policies are factories by the name that a configuration gives the policy.
// One with the name of a built-in scoring policy takes its place.
type Policies map[string]framework.Factory

// Main runs berth with the process's arguments, and returns its exit status.
func Main(policies Policies) int {
	return cli.RunWith(context.Background(), policies, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}
