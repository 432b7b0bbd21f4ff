// A RAG pipeline behind askonce's HTTP API. It needs Go 1.21 or newer, and no module.
//
//	askonce serve &
//	go run examples/go/rag.go examples/help_centre.md
//
// retrieve counts shared words, and generate quotes a paragraph: put your own calls there.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

type object = map[string]any

type passage struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

type found[T any] struct {
	Hit    bool
	Value  T
	Tier   string
	Ticket string
}

var (
	// A lookup may wait for another caller's computation, for up to 30 seconds by default.
	client              = http.Client{Timeout: time.Minute}
	passages            []passage
	retrievals, answers int
)

func setting(name, fallback string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return fallback
}

func call(name string, body object, reply any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	url := setting("CACHE_URL", "http://127.0.0.1:8787") + "/askonce/v1/" + name
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+setting("CACHE_KEY", "go-example"))
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("askonce %s: %s %s", name, response.Status, text)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// cached gives the cached value and its tier, or else computes the value and its tags.
// A cache that is down only costs a computation.
func cached[T any](lookup object, compute func() (T, []string, error)) (T, string, error) {
	var result found[T]
	if err := call("lookup", lookup, &result); err != nil {
		log.Print(err)
	} else if result.Hit {
		return result.Value, result.Tier, nil
	}
	value, tags, err := compute()
	if result.Ticket == "" {
		return value, "computed", err
	}
	if err != nil {
		// Others may be waiting for this computation, and the cache may have a value to fall back on.
		if call("abandon", object{"ticket": result.Ticket}, &result) == nil && result.Hit {
			return result.Value, result.Tier, nil
		}
		return value, "", err
	}
	stored := object{"ticket": result.Ticket, "value": value, "tags": tags}
	if err := call("store", stored, &object{}); err != nil {
		log.Print(err)
	}
	return value, "computed", nil
}

func retrieve(question string) ([]passage, error) {
	retrievals++
	words := regexp.MustCompile(`[a-z]{5,}`).FindAllString(strings.ToLower(question), -1)
	score := func(p passage) (shared int) {
		for _, word := range words {
			if strings.Contains(strings.ToLower(p.Text), word) {
				shared++
			}
		}
		return shared
	}
	best := slices.MaxFunc(passages, func(a, b passage) int { return score(a) - score(b) })
	return []passage{best}, nil
}

func generate(question string, context []passage) (string, error) {
	answers++
	return context[0].Text, nil
}

func answer(question string) (string, string, error) {
	// The scope holds all else that shapes the answer: the prompt, the model, the user's rights.
	asked := object{"question": question, "scope": object{"prompt": "help-centre-1"}}
	return cached(asked, func() (string, []string, error) {
		// A retrieval is tagged with its documents' ids by itself.
		lookup := object{"question": question, "kind": "retrieval", "scope": object{"top": 1}}
		context, _, err := cached(lookup, func() ([]passage, []string, error) {
			best, err := retrieve(question)
			return best, nil, err
		})
		if err != nil {
			return "", nil, err
		}
		var tags []string
		for _, p := range context {
			tags = append(tags, p.ID)
		}
		text, err := generate(question, context)
		return text, tags, err
	})
}

func report(title string, questions ...string) {
	fmt.Printf("\n%s\n", title)
	retrievals, answers = 0, 0
	for _, question := range questions {
		text, source, err := answer(question)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("  %-10s %s\n             %s\n", source, question, text)
	}
	fmt.Printf("  ran %d retrievals and %d answers\n", retrievals, answers)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the path of help_centre.md")
	}
	helpCentre, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	section := regexp.MustCompile(`(?m)^## (\S+)\r?\n([^\r\n]+)`)
	for _, match := range section.FindAllStringSubmatch(string(helpCentre), -1) {
		passages = append(passages, passage{match[1], match[2]})
	}

	questions := []string{
		"How long does a refund take?", "How do I reset my password?", "How do I descale my kettle?",
	}
	report("First visitors", questions...)
	report("The same questions in other words",
		"how long does a refund take", "How can I reset my password?", "Hi, how do I descale my kettle?")

	for i := range passages {
		passages[i].Text = strings.Replace(passages[i].Text, "an hour", "two hours", 1)
	}
	if err := call("invalidate", object{"tag": "descaling"}, &object{}); err != nil {
		log.Fatal(err)
	}
	report("After editing the paragraph on descaling", questions...)
}
