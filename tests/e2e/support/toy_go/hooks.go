// A hook with a branch that no recorded payload takes.
package main

import (
	"encoding/json"
	"os"
)

func decide(payload map[string]any) string {
	if verdict, found := payload["verdict"]; found {
		if verdict == "refused" {
			return "denied"
		}
	}
	return "allowed"
}

func main() {
	var payload map[string]any
	json.NewDecoder(os.Stdin).Decode(&payload)
	json.NewEncoder(os.Stdout).Encode(map[string]string{"decision": decide(payload)})
}
