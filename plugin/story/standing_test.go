package story

import (
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

func TestAFailingChangeIsAsOldAsItsWaitAfterTheAgentRestarted(t *testing.T) {
	v := verdictOn([]standing{
		{Condition: event.Condition{State: event.Failing}, age: 3 * time.Minute},
		{Condition: event.Condition{State: event.ObjectState(Pending)}, op: event.Update, age: 40 * time.Minute},
	})
	if v.State != failing || !strings.Contains(v.duration(), "40m") {
		t.Errorf("it is %s%s", v.State, v.duration())
	}
}
