package serve

import (
	"bytes"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// shareFor is how long an answer is given to other requests, while any are in flight.
	shareFor = time.Second
	// buildsPerSecond is how many answers one route builds at most.
	buildsPerSecond = 50
	// maxHeldBytes is the size of the answers in memory at which a route builds no more.
	maxHeldBytes = 4 << 20
	// roomToGrow is how many bytes longer than the last an answer is expected to be, at most.
	roomToGrow = 1024
)

var errTooManyAnswers = errors.New("too many answers wait for clients that do not read them")

// A sharedRoute serves a route whose answer is costly. It builds one answer at a
// time, and requests that overlap share it. So a client that does not read holds up
// nobody, and a thousand of them take little more memory than one. A request that
// overlaps no other always gets a new answer.
type sharedRoute struct {
	next http.Handler
	// variant returns the same text for requests that can be given the same answer.
	variant func(*http.Request) string
	// turn holds a value while a request finds or builds its answer.
	turn   chan struct{}
	builds *rate.Limiter
	// lastSize is that of the latest answer. Only the holder of the turn uses it.
	lastSize int

	mu       sync.Mutex
	inFlight int
	// answers are those that are being sent or can still be shared, the oldest first.
	answers []*answer
}

func newSharedRoute(next http.Handler, variant func(*http.Request) string) *sharedRoute {
	return &sharedRoute{
		next:    next,
		variant: variant,
		turn:    make(chan struct{}, 1),
		builds:  rate.NewLimiter(buildsPerSecond, 1),
	}
}

func (s *sharedRoute) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.enter()
	defer s.leave()
	a, err := s.acquire(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer s.release(a)
	maps.Copy(w.Header(), a.header)
	w.WriteHeader(a.code)
	// The write fails only if the client has gone.
	_, _ = w.Write(a.body.Bytes())
}

func (s *sharedRoute) enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight++
}

func (s *sharedRoute) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if s.inFlight == 0 {
		s.answers = nil
	}
}

// acquire returns the answer to a request. The caller releases it once it is sent.
func (s *sharedRoute) acquire(r *http.Request) (*answer, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	variant := s.variant(r)
	if shared, err := s.share(variant); shared != nil || err != nil {
		return shared, err
	}
	if err := s.builds.Wait(r.Context()); err != nil {
		return nil, err
	}
	a := &answer{variant: variant, senders: 1, header: http.Header{}, code: http.StatusOK}
	// A buffer that grew step by step would leave as much garbage again.
	a.body.Grow(s.lastSize + roomToGrow)
	s.next.ServeHTTP(a, r)
	s.lastSize = a.body.Len()
	a.built = time.Now()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = append(s.answers, a)
	return a, nil
}

// share acquires an answer that exists. It returns nil and no error if one should be built.
func (s *sharedRoute) share(variant string) (*answer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = slices.DeleteFunc(s.answers, func(a *answer) bool {
		return a.senders == 0 && !a.isFresh()
	})
	var latest *answer
	held := 0
	for _, a := range s.answers {
		held += a.body.Cap()
		if a.variant == variant {
			latest = a
		}
	}
	isFull := held >= maxHeldBytes
	switch {
	case latest != nil && (latest.isFresh() || isFull):
		latest.senders++
		return latest, nil
	case isFull:
		return nil, errTooManyAnswers
	}
	return nil, nil
}

func (s *sharedRoute) release(a *answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.senders--
}

// An answer is an http.ResponseWriter that keeps what a handler writes.
type answer struct {
	variant string
	built   time.Time
	// senders counts the requests that are sending it. The route's mutex guards it.
	senders int

	header http.Header
	code   int
	body   bytes.Buffer
}

func (a *answer) Header() http.Header         { return a.header }
func (a *answer) WriteHeader(code int)        { a.code = code }
func (a *answer) Write(p []byte) (int, error) { return a.body.Write(p) }

func (a *answer) isFresh() bool {
	return time.Since(a.built) < shareFor
}
