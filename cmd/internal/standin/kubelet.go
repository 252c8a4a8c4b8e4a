package standin

import (
	"fmt"
	"io"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// PortForward answers a kubelet's /portForward. address tells where a port of the pod really listens, or "".
func PortForward(w http.ResponseWriter, r *http.Request, address func(port string) string) {
	if _, err := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil {
		return
	}
	streams := make(chan httpstream.Stream, 2)
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			streams <- stream
		}()
		return nil
	})
	if connection == nil {
		return
	}
	defer connection.Close()
	complaints, data := <-streams, <-streams
	port := data.Headers().Get(corev1.PortHeader)
	if address(port) == "" {
		fmt.Fprintf(complaints, "port %s: connection refused", port)
		complaints.Close()
		data.Close()
		<-connection.CloseChan()
		return
	}
	pod, err := new(net.Dialer).DialContext(r.Context(), "tcp", address(port))
	if err != nil {
		return
	}
	go func() {
		defer pod.Close()
		_, _ = io.Copy(pod, data) // until either end closes
	}()
	_, _ = io.Copy(data, pod) // likewise
}
