// beacon-sandbox adds this file to a build with coverage. A Go program that a signal kills writes no
// counters, so a snapshot sends SIGUSR1 to a server, which then exits normally.
package main

import (
	sandboxos "os"
	sandboxsignal "os/signal"
	sandboxsyscall "syscall"
)

func init() {
	signals := make(chan sandboxos.Signal, 1)
	sandboxsignal.Notify(signals, sandboxsyscall.SIGUSR1)
	go func() {
		<-signals
		sandboxos.Exit(0)
	}()
}
