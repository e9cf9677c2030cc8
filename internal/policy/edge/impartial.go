package edge

import fw "github.com/berth-scheduler/berth/framework"

// SinglesOut implements engine.Impartial.
func (*Policy) SinglesOut(*fw.Node) bool { return false }
