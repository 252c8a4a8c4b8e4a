package load

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// largestManifest is more than an API server takes for one object.
const largestManifest = 4 << 20

// Manifests are the objects that a bench makes in turn. All have one kind and version.
type Manifests []*unstructured.Unstructured

// ReadManifests reads YAML or JSON documents. It leaves out what a server has added, so that an object from kubectl get will do.
func ReadManifests(in io.Reader) (Manifests, error) {
	text, err := io.ReadAll(io.LimitReader(in, largestManifest+1))
	if err != nil {
		return nil, err
	}
	if len(text) > largestManifest {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", largestManifest>>20)
	}
	var all Manifests
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))), 4096); ; {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("it is not YAML or JSON: %w", err)
		}
		if len(document.Raw) == 0 {
			continue
		}
		object := &unstructured.Unstructured{}
		if object.UnmarshalJSON(document.Raw) != nil || object.GetAPIVersion() == "" {
			return nil, errors.New("it holds something other than an object with an apiVersion and a kind")
		}
		all = append(all, withoutServerFields(object))
	}
	return all, all.check()
}

func (all Manifests) check() error {
	if len(all) == 0 {
		return errors.New("it holds no object")
	}
	for _, m := range all {
		switch {
		case m.IsList():
			return errors.New("it holds a list; give each object as a document of its own")
		case m.GetKind() == "Secret" && m.GetAPIVersion() == "v1":
			return errors.New("it holds a Secret, which the plugin never reads, and so cannot time")
		case m.GroupVersionKind() != all[0].GroupVersionKind():
			return fmt.Errorf("it holds both %s and %s; a bench takes one kind, at one version", all[0].GroupVersionKind(), m.GroupVersionKind())
		}
	}
	return nil
}

func withoutServerFields(object *unstructured.Unstructured) *unstructured.Unstructured {
	namespace, labels, annotations := object.GetNamespace(), object.GetLabels(), object.GetAnnotations()
	delete(annotations, kube.ClusterAnnotation)
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	delete(object.Object, "metadata")
	delete(object.Object, "status")
	object.SetNamespace(namespace)
	object.SetLabels(labels)
	object.SetAnnotations(annotations)
	return object
}

func (all Manifests) kind() kube.Kind {
	kind := all[0].GroupVersionKind()
	return kube.Kind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind}
}

// labelled returns an object's JSON, with a name and the run's label.
func labelled(manifest *unstructured.Unstructured, id ID, name string) ([]byte, error) {
	object := manifest.DeepCopy()
	object.SetName(name)
	if err := unstructured.SetNestedField(object.Object, string(id), "metadata", "labels", Label); err != nil {
		return nil, err
	}
	return object.MarshalJSON()
}
