package testbed

import "syscall"

// dieWithParent has the kernel kill the child even if no cleanup gets to run.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
