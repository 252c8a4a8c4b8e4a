package harness

import (
	"fmt"
	"time"
)

// AuditLine returns the line that kcp logs for a list of widgets that took 20 ms. The path stands for the logical cluster's id too.
func AuditLine(id int, at time.Time, path, user string) string {
	const micros = "2006-01-02T15:04:05.000000Z"
	return fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":"%d","stage":"ResponseComplete",`+
		`"requestURI":"/apis/example.com/v1/widgets","verb":"list","user":{"username":%q},"userAgent":"kubectl/v1.34.3",`+
		`"objectRef":{"resource":"widgets","apiGroup":"example.com","apiVersion":"v1"},"responseStatus":{"code":200},`+
		`"requestReceivedTimestamp":%q,"stageTimestamp":%q,"annotations":{"kcp.io/cluster":%[5]q,"kcp.io/path":%[5]q}}`+"\n",
		id, user, at.Add(-20*time.Millisecond).UTC().Format(micros), at.UTC().Format(micros), path)
}
