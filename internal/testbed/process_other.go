//go:build !linux

package testbed

import "syscall"

// dieWithParent has no equivalent here, so a child outlives a parent that crashes.
func dieWithParent() *syscall.SysProcAttr { return nil }
