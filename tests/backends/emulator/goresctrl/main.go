// Applies an RDT class file as containerd does, and puts a process in a class: FILE CLASS=PID...
package main

import (
	"log"
	"os"
	"strings"

	"github.com/intel/goresctrl/pkg/rdt"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	check(rdt.Initialize(""))
	check(rdt.SetConfigFromFile(os.Args[1], true))
	for _, pair := range os.Args[2:] {
		name, pid, _ := strings.Cut(pair, "=")
		class, found := rdt.GetClass(name)
		if !found {
			log.Fatalf("there is no class %s", name)
		}
		check(class.AddPids(pid))
	}
}
