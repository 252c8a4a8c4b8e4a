package kube

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// The labels by which Helm charts and kcp's operator mark their pods.
const (
	NameLabel      = "app.kubernetes.io/name"
	ComponentLabel = "app.kubernetes.io/component"
)

// Pod is the part of a pod that tells how to reach it.
type Pod struct {
	Object
	Spec struct {
		Containers []container `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase corev1.PodPhase `json:"phase"`
	} `json:"status"`
}

type container struct {
	Name    string                 `json:"name"`
	Image   string                 `json:"image"`
	Command []string               `json:"command"`
	Args    []string               `json:"args"`
	Env     []corev1.EnvVar        `json:"env"`
	Ports   []corev1.ContainerPort `json:"ports"`
}

// Running reports whether the pod can be reached.
func (p Pod) Running() bool { return p.Status.Phase == corev1.PodRunning }

// Image returns the image of the pod's first container.
func (p Pod) Image() string {
	if len(p.Spec.Containers) == 0 {
		return ""
	}
	return p.Spec.Containers[0].Image
}

// Flag returns the value of a command-line flag, or "". It fills in the $(VARIABLES) whose values the pod holds.
func (p Pod) Flag(name string) string {
	for _, c := range p.Spec.Containers {
		args := slices.Concat(c.Command, c.Args)
		for i, arg := range args {
			value, found := strings.CutPrefix(arg, name+"=")
			if arg == name && i+1 < len(args) {
				value, found = args[i+1], true
			}
			if found {
				for _, env := range c.Env {
					if env.ValueFrom == nil {
						value = strings.ReplaceAll(value, "$("+env.Name+")", env.Value)
					}
				}
				return value
			}
		}
	}
	return ""
}

// BoolFlag reports whether a command-line flag that needs no value is switched on.
func (p Pod) BoolFlag(name string) bool {
	on, _ := strconv.ParseBool(p.Flag(name)) // false if it has no such value
	return on || slices.ContainsFunc(p.Spec.Containers, func(c container) bool { return slices.Contains(slices.Concat(c.Command, c.Args), name) })
}

// ContainerWith returns the name of the container that has a command-line flag, or else of the first.
func (p Pod) ContainerWith(flag string) string {
	for _, c := range p.Spec.Containers {
		if strings.Contains(strings.Join(slices.Concat(c.Command, c.Args), " "), flag) {
			return c.Name
		}
	}
	if len(p.Spec.Containers) == 0 {
		return ""
	}
	return p.Spec.Containers[0].Name
}

// Port returns the number of a port that is given by its number or its name, or 0.
func (p Pod) Port(port string) int {
	for _, c := range p.Spec.Containers {
		for _, declared := range c.Ports {
			if declared.Name == port && port != "" {
				return int(declared.ContainerPort)
			}
		}
	}
	number, _ := strconv.Atoi(port) // 0 if it is no number
	return number
}

// FlagPort returns the port in a flag that holds a port, an address or a URL, or 0.
func (p Pod) FlagPort(name string) int {
	value := p.Flag(name)
	return p.Port(value[strings.LastIndex(value, ":")+1:])
}

// PodPort is a port of a pod.
type PodPort struct {
	Namespace, Name string
	Port            int
}

// At returns one of the pod's ports.
func (p Pod) At(port int) PodPort { return PodPort{p.Metadata.Namespace, p.Metadata.Name, port} }

// CorePath returns the path of a core resource in a namespace, or in all if that is empty.
func CorePath(namespace, resource string) string {
	if namespace == "" {
		return "/api/v1/" + resource
	}
	return "/api/v1/namespaces/" + url.PathEscape(namespace) + "/" + resource
}

// Pods returns the pods that match a label selector, in the namespace that -n gave or in all.
func (c *Cluster) Pods(selector string) Collection {
	return Collection{Endpoint: c.Server, Path: CorePath(c.Namespace, "pods"), Labels: selector}
}

// Proxy returns a pod's port through the API server's proxy, which reaches the pod's IP and passes on no credentials.
func (c *Cluster) Proxy(p PodPort) Endpoint {
	path := CorePath(p.Namespace, "pods/"+p.Name+":"+strconv.Itoa(p.Port)+"/proxy")
	return c.Server.Sub(path).Needing(rightTo(path))
}

// Backends returns the running pods of a Service, each with the port that the Service's port leads to.
func (c *Cluster) Backends(ctx context.Context, namespace, name, port string) ([]PodPort, error) {
	service, err := Get[struct {
		Spec corev1.ServiceSpec `json:"spec"`
	}](ctx, c.Server, CorePath(namespace, "services/"+url.PathEscape(name)))
	if err != nil {
		return nil, err
	}
	if len(service.Spec.Selector) == 0 {
		return nil, source.Absent("Service %s/%s selects no pods; name one with pod/NS/NAME:PORT", namespace, name)
	}
	for _, p := range service.Spec.Ports {
		if (p.Name == port || strconv.Itoa(int(p.Port)) == port) && p.TargetPort.String() != "0" {
			port = p.TargetPort.String()
			break
		}
	}
	pods, err := List[Pod](ctx, Collection{Endpoint: c.Server, Path: CorePath(namespace, "pods"), Labels: labels.Set(service.Spec.Selector).String()})
	var backends []PodPort
	for _, pod := range pods {
		if pod.Running() && pod.Port(port) > 0 {
			backends = append(backends, pod.At(pod.Port(port)))
		}
	}
	if err == nil && len(backends) == 0 {
		err = source.Absent("Service %s/%s has no running pod with port %s; check `kubectl get endpointslices`", namespace, name, port)
	}
	return backends, err
}
