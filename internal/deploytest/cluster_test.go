//go:build chart

package deploytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"extauthz/internal/testbed"
)

// tool returns a program that `make test-chart` installs.
func tool(t *testing.T, name string) string {
	t.Helper()
	return testbed.Program(t, strings.ToUpper(strings.ReplaceAll(name, "-", "_")), name, "run `make test-chart`")
}

// cluster is a real API server and etcd. There are no nodes and no controllers:
// where a pod should run, the test plays the kubelet.
type cluster struct {
	t          *testing.T
	kubeconfig string
}

func startCluster(t *testing.T) *cluster {
	var etcd, addr string
	testbed.StartListening(t, "serving insecure client requests", func() *testbed.Process {
		etcd = "http://" + testbed.FreeAddr(t)
		return testbed.Start(t, tool(t, "etcd"), "--data-dir", t.TempDir(), "--listen-client-urls", etcd,
			"--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+testbed.FreeAddr(t))
	})

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	testbed.Must(t, err)
	keyFile := testbed.WriteFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	token, certs := rand.Text(), t.TempDir()

	testbed.StartListening(t, "Serving securely", func() *testbed.Process {
		addr = testbed.FreeAddr(t)
		host, port, _ := net.SplitHostPort(addr)
		return testbed.Start(t, tool(t, "kube-apiserver"), "--etcd-servers", etcd, "--cert-dir", certs,
			"--bind-address", host, "--advertise-address", host, "--secure-port", port,
			"--token-auth-file", testbed.WriteFile(t, "tokens.csv", token+",admin,admin,system:masters\n"),
			"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
			"--service-account-issuer", "https://issuer.invalid", "--service-cluster-ip-range", "192.0.2.0/24",
			"--endpoint-reconciler-type", "none", "--disable-admission-plugins", "ServiceAccount")
	})

	c := &cluster{t: t, kubeconfig: testbed.WriteFile(t, "kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
current-context: test
`, addr, filepath.Join(certs, "apiserver.crt"), token, namespace))}
	testbed.Eventually(t, "the API server", func() bool { return c.command("kubectl", "get", "--raw", "/readyz").Run() == nil })

	c.kubectl("", "create", "namespace", namespace)
	c.kubectl("", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	return c
}

// namespace is where releases go. It admits only restricted pods.
const namespace = "limits"

func (c *cluster) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(tool(c.t, name), args...)
	cmd.Dir = testbed.Root()
	cmd.Env = []string{"KUBECONFIG=" + c.kubeconfig, "HOME=" + filepath.Dir(c.kubeconfig)}
	return cmd
}

func (c *cluster) kubectl(stdin string, args ...string) string {
	c.t.Helper()
	cmd := c.command("kubectl", append(args, "--warnings-as-errors")...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// get returns a resource, which does not exist if there is none.
func (c *cluster) get(kind, name string) gjson.Result {
	c.t.Helper()
	return gjson.Parse(c.kubectl("", "get", kind, name, "--ignore-not-found", "--output=json"))
}

// define makes the API server accept a custom resource, with any content.
func (c *cluster) define(group, version, kind, plural string) {
	c.t.Helper()
	c.kubectl(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[4]s.%[1]s
  annotations: {api-approved.kubernetes.io: "unapproved, for a test"}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
    - name: %[2]s
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, group, version, kind, plural), "apply", "--filename=-")
	c.kubectl("", "wait", "--for=condition=Established", "crd/"+plural+"."+group)
}

// pod is extauthz running as a pod template says, but for its paths and ports.
type pod struct {
	*testbed.Process
	cluster         *cluster
	spec, container gjson.Result
	root            string
}

// run has the API server admit a pod of a Deployment or Job, and starts its
// extauthz container.
func (c *cluster) run(workload gjson.Result) *pod {
	c.t.Helper()
	p := &pod{cluster: c, spec: workload.Get("spec.template.spec"), root: c.t.TempDir()}
	c.kubectl(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": `+p.spec.Raw+`}`,
		"create", "--dry-run=server", "--filename=-")
	p.container = p.spec.Get(`[initContainers,containers].@flatten.#(name=="extauthz")`)
	p.syncVolumes()

	var args []string
	for _, arg := range p.container.Get("args").Array() {
		args = append(args, strings.Replace(arg.String(), "/etc/", p.root+"/etc/", 1))
	}
	p.Process = startExtauthz(c.t, args)
	return p
}

// startExtauthz runs a container's command, on free ports.
func startExtauthz(t *testing.T, args []string) *testbed.Process {
	t.Helper()
	if args[0] == "serve" {
		args = append(args, "--listen=127.0.0.1:0", "--metrics=127.0.0.1:0", "--admin=127.0.0.1:0")
	}
	return testbed.Start(t, testbed.Binary(t), args...)
}

// syncVolumes writes the container's ConfigMaps and Secrets as they now stand.
func (p *pod) syncVolumes() {
	t := p.cluster.t
	t.Helper()
	for _, mount := range p.container.Get("volumeMounts").Array() {
		if mount.Get("subPath").Exists() {
			t.Errorf("%s has a subPath, so it would never be updated", mount.Get("name"))
		}
		dir := filepath.Join(p.root, mount.Get("mountPath").String())
		testbed.Must(t, os.MkdirAll(dir, 0o700))
		for name, text := range p.cluster.files(p.spec.Get(`volumes.#(name==` + mount.Get("name").Raw + `)`)) {
			testbed.Must(t, os.Rename(testbed.WriteFile(t, name, text), filepath.Join(dir, name)))
		}
	}
}

func (c *cluster) files(volume gjson.Result) map[string]string {
	c.t.Helper()
	files := map[string]string{}
	if name := volume.Get("configMap.name"); name.Exists() {
		for name, text := range c.get("configmap", name.String()).Get("data").Map() {
			files[name] = text.String()
		}
		return files
	}
	data := c.get("secret", volume.Get("secret.secretName").String()).Get("data").Map()
	for _, item := range volume.Get("secret.items").Array() {
		text, err := base64.StdEncoding.DecodeString(data[item.Get("key").String()].String())
		testbed.Must(c.t, err)
		files[item.Get("path").String()] = string(text)
	}
	return files
}

// serve runs a Deployment's pod, passes its probes, and returns a client of an
// Envoy that asks it.
func (c *cluster) serve(deployment string) (*pod, *testbed.Client) {
	t := c.t
	t.Helper()
	p := c.run(c.get("deployment", deployment))
	sidecar := testbed.AwaitSidecar(p.Process)
	for _, path := range p.container.Get("[startupProbe,readinessProbe,livenessProbe].#.httpGet.path").Array() {
		testbed.Eventually(t, "the probe of "+path.String(), func() bool {
			return testbed.NewClient(t, sidecar.Metrics, "").Get(path.String()).Status == 200
		})
	}
	return p, testbed.StartEnvoyFor(t, sidecar, "envoy/envoy.yaml", app).From("127.0.0.2")
}
