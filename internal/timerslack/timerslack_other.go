//go:build !linux

package timerslack

// Relax does nothing, since only Linux has the setting.
func Relax() {}
