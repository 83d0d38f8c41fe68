package fsworker

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"testing"
	"time"
)

func forcedCollections() uint32 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.NumForcedGC
}

func TestTheWorkerCollectsItsGarbageAsRequestsComeIn(t *testing.T) {
	s := &server{
		root:      t.TempDir(),
		answers:   answerWriter{out: io.Discard},
		stopwatch: newStopwatch(func(uint64, time.Duration) {}),
		threads:   newThreadPool(),
	}
	var requests []byte
	for id := range uint64(collectEvery) {
		requests = appendFrame(requests, "/", id, uint64(Stat))
	}
	before := forcedCollections()
	if err := s.serveRequests(bufio.NewReader(bytes.NewReader(requests))); err != nil {
		t.Fatal(err)
	}
	deadline := time.Now().Add(time.Minute)
	for forcedCollections() == before {
		if time.Now().After(deadline) {
			t.Fatalf("no collection followed %d requests", collectEvery)
		}
		time.Sleep(time.Millisecond)
	}
}
