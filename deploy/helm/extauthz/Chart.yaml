apiVersion: v2
name: extauthz
description: A rate limiter for Envoy, Istio and Envoy Gateway
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0" # for preStop.sleep
