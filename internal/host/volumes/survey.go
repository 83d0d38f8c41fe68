package volumes

import "context"

// A question is what a survey is asked about one watch.
type question struct {
	*watch
	// flight is a look that has landed somewhere new, or else is stuck.
	flight *flight
	landed *result
	about  sight
}

// survey keeps each watch's place true, until ctx ends. It has a goroutine of
// its own, since reading mountinfo takes long and can wait on other mounts.
func (w *Watcher) survey(ctx context.Context) {
	l := newLocator(w.root)
	defer l.close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.surveys:
		}
		questions, reread := w.questions()
		if len(questions) == 0 {
			continue
		}
		sights := make([]sight, len(questions))
		for i, q := range questions {
			sights[i] = q.about
		}
		places := l.locate(sights, reread)

		w.mu.Lock()
		for _, q := range questions {
			q.settle(ctx, places[q.about.dir])
		}
		w.mu.Unlock()
	}
}

func (w *Watcher) questions() (questions []question, reread bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.watched {
		switch f := p.look.flight; {
		case f != nil && f.landed != nil:
			questions = append(questions, question{p, f, f.landed, f.landed.sight})
		case p.look.call().Running > late:
			questions = append(questions, question{p, f, nil, sight{dir: p.dir}})
		case p.sight.dir != "":
			questions = append(questions, question{p, nil, nil, p.sight})
		}
	}
	reread, w.reread = w.reread, false
	return questions, reread
}

func (q question) settle(ctx context.Context, found place) {
	switch {
	case q.flight != nil && q.flight != q.look.flight:
	case q.landed != nil:
		q.sight = q.about
		q.move(found)
		q.endLook(ctx, *q.landed)
	case q.flight != nil:
		q.stuck(q.flight, found)
	case q.sight != q.about:
	case found.mountErr == nil && !found.sameMount(q.place):
		// What the last calls said was of another filesystem, and must not count against this one.
		q.sight = sight{}
		q.kick()
	case q.move(found):
		q.kick()
	}
}

// move takes in a place, and reports whether the mount is new or has new options.
func (p *watch) move(found place) (remounted bool) {
	before := p.place
	if found.mountErr == nil {
		if !found.sameMount(before) {
			p.write = calls{} // they were about another filesystem
		}
		p.place = found
	}
	p.place.mountErr = found.mountErr
	if !p.place.equal(before) {
		p.watcher.notify()
	}
	remounted = p.place.mount != before.mount
	p.writeDue = p.writeDue || remounted
	return remounted
}

// stuck gives up on a look that hangs on a mount which has since been detached
// or covered. That call may never return, and the path is well again.
func (p *watch) stuck(f *flight, found place) {
	switch {
	case found.mountErr != nil:
	case f.stuckOn == nil:
		if !found.sameMount(p.place) {
			p.write = calls{}
		}
		f.stuckOn, p.place, p.sight = &found, found, sight{}
	case !found.sameMount(*f.stuckOn):
		p.look, p.write = calls{}, calls{}
		p.kick()
	}
}
