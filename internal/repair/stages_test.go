package repair_test

import (
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/probes"
)

const drained = "evict, evict, evict"

func TestAResetReturnsTheNode(t *testing.T) {
	w := newWorld(t, everything())
	w.logFault("gpu0")
	w.runUntil(repair.Tainted, repair.DrainDue)
	w.wantTaints("gpu=Logged:NoSchedule")
	if w.agent.decision.KeepsSlot {
		t.Error("a Node that is only tainted keeps its slot from a worse fault")
	}
	if took := w.runUntil(repair.Draining, repair.Evicting); took < time.Minute {
		t.Errorf("the drain began after %s", took)
	}
	if !w.agent.decision.KeepsSlot {
		t.Error("a Node that is draining would give its slot away")
	}
	w.runUntil(repair.Repairing, repair.Resetting)
	w.runUntil(repair.Verifying, repair.Running)
	w.wantTaints("gpu=Verifying:NoSchedule")
	w.runUntil(repair.InService, repair.CoolingDown)
	w.wantDone(drained + ", reset gpu0, verify")
	w.wantTaints("")

	w.run(59 * time.Minute)
	w.wantSlot(true)
	w.run(2 * time.Minute)
	w.wantSlot(false)
	if w.agent.repair.IsBusy() || w.status().Strikes != 1 {
		t.Errorf("after the cooldown the status is %+v, and the state %s", w.status(), w.stored())
	}
}

func TestAResetIsNotJudgedBeforeTheDeviceHasAnswered(t *testing.T) {
	cfg := everything()
	cfg.Verify = nil
	w := newWorld(t, cfg)
	w.logFault("gpu0")
	w.runUntil(repair.Repairing, repair.Resetting)
	for len(w.intents) == 0 {
		w.tick(time.Second)
	}
	w.device("gpu0").blind = true
	w.run(time.Minute)
	w.wantDone(drained + ", reset gpu0")
	if len(w.applied) == 0 {
		t.Fatal("the Node is back in service")
	}
	w.device("gpu0").blind = false
	w.runUntil(repair.InService, repair.CoolingDown)
	w.wantTaints("")
}

func TestTheWeakestRepairThatCouldDoComesFirst(t *testing.T) {
	tests := map[string]struct {
		arrange func(w *world)
		want    string
	}{
		"two devices": {
			func(w *world) { w.logFault("gpu0"); w.logFault("gpu1") },
			"reset gpu0, reset gpu1",
		},
		"a reset that fails": {
			func(w *world) { w.logFault("gpu0"); w.logFault("gpu1"); w.resetFails = true },
			"reset gpu0, reboot",
		},
		"a reset that does not help": {
			func(w *world) { w.device("gpu0").broken = true },
			"reset gpu0, reboot",
		},
		"no reset program": {
			func(w *world) { w.logFault("gpu0"); w.cfg.Reset.Exec = nil },
			"reboot",
		},
		"one fault needs a reboot": {
			func(w *world) { w.logFault("gpu0"); w.logFault("/var") },
			"reboot",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, everything())
			w.mendedBy = repair.Reboot
			test.arrange(w)
			w.runUntil(repair.InService, repair.CoolingDown)
			w.wantDone(drained + ", " + test.want + ", verify")
			if w.status().Strikes != 1 {
				t.Errorf("one round of repair gave %d strikes", w.status().Strikes)
			}
		})
	}
}

func TestWithEverythingOffNothingIsStored(t *testing.T) {
	w := newWorld(t, repair.Default())
	w.logFault("/var")
	w.run(2 * time.Hour)
	w.wantDone("")
	w.wantTaints("disk=Logged:NoSchedule")
	if strings.Contains(w.stored(), "Repair") || w.status().Stage != repair.Tainted {
		t.Errorf("the status is %+v, and the state %s", w.status(), w.stored())
	}
}

func TestWhatKeepsTheDrainFromStarting(t *testing.T) {
	tests := map[repair.Reason]func(w *world){
		repair.ControlPlane:    func(w *world) { w.controlPlane = true },
		repair.Paused:          func(w *world) { w.paused = true },
		repair.NotMeasured:     func(w *world) { w.device("/var").blind = true },
		repair.NotStored:       func(w *world) { w.writesFail = true },
		repair.BudgetExhausted: func(w *world) { w.obstacles[repair.TakeSlot] = repair.BudgetExhausted },
		repair.StrikesLost:     func(w *world) { w.restartAgentOn("{") },
		repair.NotTainted:      func(w *world) { w.poolIsFull = true; w.applied = nil },
	}
	for reason, arrange := range tests {
		t.Run(string(reason), func(t *testing.T) {
			w := newWorld(t, everything())
			w.device("/var").broken = true
			w.runUntil(repair.Tainted, repair.DrainDue)
			arrange(w)
			w.runUntil(repair.Tainted, reason)
			w.run(time.Hour)
			w.wantDone("")
		})
	}
}

func TestAFaultWithNoRemedyOnlyTaints(t *testing.T) {
	w := newWorld(t, everything())
	w.device("host").broken = true
	w.run(time.Hour)
	w.wantTaints("memory=Broken:NoSchedule")
	w.device("host").broken = false
	w.run(2 * time.Minute)
	w.wantTaints("")
	w.wantDone("")
}

func TestAFaultThatEndsDuringTheDrainIsOnlyVerified(t *testing.T) {
	w := newWorld(t, everything())
	w.podsStay = true
	w.device("/var").broken = true
	w.runUntil(repair.Draining, repair.DrainBlocked)
	if message := w.status().Message; !strings.Contains(message, "jobs/train: its budget allows none") {
		t.Errorf("the status says %q", message)
	}
	w.device("/var").broken = false
	w.podsStay = false
	w.runUntil(repair.InService, repair.CoolingDown)
	w.wantDone("verify")
}

func TestADrainThatGoesOnDoesNotTellOfThePodsFromBeforeThePause(t *testing.T) {
	w := newWorld(t, everything())
	w.podsStay = true
	w.logFault("/var")
	w.runUntil(repair.Draining, repair.DrainBlocked)
	w.paused = true
	w.run(time.Minute)

	w.podsStay = false
	w.paused = false
	for range 5 * 60 {
		w.tick(time.Second)
		if w.status().Reason == repair.DrainBlocked {
			t.Fatalf("no pod is blocked, and the status says %q", w.status().Message)
		}
	}
	w.runUntil(repair.InService, repair.CoolingDown)
}

func TestTheDrainsTimeout(t *testing.T) {
	start := func(t *testing.T, repairOnTimeout bool) *world {
		cfg := everything()
		cfg.Drain.WaitFor = "job"
		cfg.Drain.RepairOnTimeout = repairOnTimeout
		w := newWorld(t, cfg)
		w.podsStay = true
		w.logFault("/var")
		w.runUntil(repair.Draining, repair.DrainBlocked)
		w.run(59 * time.Minute)
		w.wantDone("")
		return w
	}
	waitFor := func(w *world) string {
		for w.agent.decision.Order.Kind != repair.EvictPods {
			w.tick(time.Second)
		}
		return w.agent.decision.Order.WaitFor
	}
	t.Run("wait", func(t *testing.T) {
		w := start(t, false)
		before := waitFor(w)
		w.run(time.Hour)
		w.wantDone("")
		if after := waitFor(w); before != "job" || after != "" {
			t.Errorf("waitFor is %q before the time-out, and %q after it", before, after)
		}
	})
	t.Run("repair", func(t *testing.T) {
		w := start(t, true)
		w.run(2 * time.Minute)
		w.wantDone("reboot")
	})
	t.Run("pods that are shutting down get their grace period", func(t *testing.T) {
		w := start(t, true)
		w.terminating = 1
		w.run(10 * time.Minute)
		w.wantDone("")
		w.run(2 * time.Minute)
		w.wantDone("reboot")
	})
	t.Run("a state that cannot be stored stops the clock", func(t *testing.T) {
		w := newWorld(t, everything())
		w.cfg.Drain.RepairOnTimeout = true
		w.podsStay = true
		w.logFault("/var")
		for !w.hasSlot {
			w.tick(time.Second)
		}
		w.writesFail = true
		w.run(2 * time.Hour)
		w.writesFail = false
		w.run(59 * time.Minute)
		w.wantDone("")
	})
	t.Run("an agent that has been away drains first", func(t *testing.T) {
		w := start(t, true)
		w.now += 2 * time.Hour
		w.restartAgent()
		w.run(4 * time.Minute)
		w.wantDone("")
		w.run(2 * time.Minute)
		w.wantDone("reboot")
	})
	t.Run("a Node that has been in service starts again", func(t *testing.T) {
		w := start(t, true)
		w.paused = true
		w.applied = nil
		w.run(time.Hour)
		w.paused = false
		w.run(time.Hour)
		w.wantDone("")
	})
	for name, holdUp := range map[string]func(w *world){
		"a pause":        func(w *world) { w.paused = true },
		"missing rights": func(w *world) { w.obstacles[repair.EvictPods] = repair.MissingRights },
	} {
		t.Run(name+" stops the clock", func(t *testing.T) {
			w := start(t, true)
			holdUp(w)
			w.run(2 * time.Hour)
			w.paused = false
			clear(w.obstacles)
			w.runUntil(repair.Draining, repair.DrainBlocked)
			w.run(30 * time.Second)
			w.wantDone("")
			w.run(time.Minute)
			w.wantDone("reboot")
		})
	}
}

func TestADrainAloneWaitsForAPerson(t *testing.T) {
	cfg := repair.Default()
	cfg.Drain.Enabled = true
	w := newWorld(t, cfg)
	w.logFault("/var")
	w.runUntil(repair.Draining, repair.Drained)
	w.run(2 * time.Hour)
	w.wantSlot(true)
	w.reboot()
	w.runUntil(repair.InService, repair.CoolingDown)
	w.wantDone(drained)
}

func TestAPartIsDrainedAndThenQuarantined(t *testing.T) {
	w := newWorld(t, everything())
	w.device("sda").broken = true
	w.logFault("gpu0")
	w.runUntil(repair.Quarantined, repair.NeedsPart)
	w.run(time.Minute)
	w.wantDone(drained)
	w.wantTaints("disk=Quarantined:NoSchedule gpu=Quarantined:NoSchedule")
	w.wantSlot(false)

	w.device("sda").broken = false
	w.reboot()
	w.run(time.Hour)
	w.clear("memory")
	w.run(time.Minute)
	w.wantTaints("disk=Quarantined:NoSchedule gpu=Quarantined:NoSchedule")
	w.clear()
	w.runUntil(repair.InService, "")
	w.wantDone(drained + ", verify")
}

func TestARebootThatDoesNotComeIsNotRepeated(t *testing.T) {
	w := newWorld(t, everything())
	w.rebootHangs = true
	w.device("/var").broken = true
	w.runUntil(repair.Repairing, repair.Rebooting)
	w.run(10 * time.Second)

	// The Node must not return to service while its host may go down at any time.
	w.device("/var").broken = false
	w.restartAgent()
	w.clear()
	w.run(29 * time.Minute)
	w.wantTaints("disk=Broken:NoSchedule")
	w.run(time.Minute)
	w.wantTaints("disk=Quarantined:NoSchedule")
	w.wantDone(drained + ", reboot")
	w.wantSlot(true)
}

func TestAnIntentThatAnotherAgentStoredIsNotCarriedOut(t *testing.T) {
	w := newWorld(t, everything())
	w.logFault("/var")
	w.runUntil(repair.Repairing, repair.Rebooting)
	w.restartAgent()
	w.runUntil(repair.Quarantined, repair.RebootTimedOut)
	w.wantDone(drained)
}

func TestAPauseWithdrawsAnIntent(t *testing.T) {
	w := newWorld(t, everything())
	w.logFault("/var")
	w.runUntil(repair.Repairing, repair.Rebooting)
	w.tick(time.Second)
	w.paused = true
	w.run(time.Hour)
	w.wantDone(drained)
	w.paused = false
	w.runUntil(repair.InService, repair.CoolingDown)
	w.wantDone(drained + ", reboot, verify")
}

func TestARebootIsJudgedOnWhatIsMeasuredAfterIt(t *testing.T) {
	start := func(t *testing.T) *world {
		w := newWorld(t, everything())
		w.logFault("/var")
		for w.boots == 0 {
			w.device("/var").blind = w.rebootAt != 0
			w.tick(time.Second)
		}
		return w
	}
	t.Run("a latch from before it asks for no other", func(t *testing.T) {
		w := start(t)
		w.run(2 * time.Hour)
		w.wantDone(drained + ", reboot")
		w.wantTaints("disk=Logged:NoSchedule")
	})
	t.Run("a part may seem to be missing at first", func(t *testing.T) {
		w := newWorld(t, everything())
		w.cfg.Drain.After = 0
		w.device("/var").broken = true
		for w.boots == 0 {
			w.tick(time.Second)
		}
		w.device("/var").remedy = probes.RemedyReplace
		w.run(8 * time.Second)
		w.device("/var").broken = false
		w.runUntil(repair.InService, repair.CoolingDown)
	})
	t.Run("a device may be slow to come up", func(t *testing.T) {
		w := start(t)
		w.device("/var").blind = false
		w.device("/var").broken = true
		w.run(8 * time.Second)
		w.device("/var").broken = false
		w.runUntil(repair.InService, repair.CoolingDown)
		if w.status().Strikes != 1 {
			t.Errorf("%d strikes, want 1", w.status().Strikes)
		}
	})
}

func TestObserveModeEndsTheRepair(t *testing.T) {
	w := newWorld(t, everything())
	w.podsStay = true
	w.logFault("/var")
	w.runUntil(repair.Draining, repair.DrainBlocked)
	w.policy.Checks = map[string]policy.Rule{"disk.readonly": {Observe: true}}
	w.podsStay = false
	w.run(time.Minute)
	w.wantDone("")
	w.wantTaints("")
}

func TestAFailingPartThatStopsAnsweringIsNoCaseForAReboot(t *testing.T) {
	w := newWorld(t, everything())
	w.device("sda").broken = true
	w.device("/var").broken = true
	w.runUntil(repair.Draining, repair.Evicting)
	w.device("sda").blind = true
	w.runUntil(repair.Draining, repair.NotMeasured)
	w.run(time.Hour)
	w.wantDone(drained)

	// The quarantine names the part, and ends when that is cleared.
	w.device("sda").blind = false
	w.runUntil(repair.Quarantined, repair.NeedsPart)
	w.device("sda").broken = false
	w.device("/var").broken = false
	w.run(2 * time.Minute)
	w.clear("disk.readonly")
	w.run(time.Minute)
	w.wantTaints("disk=Quarantined:NoSchedule")
	w.clear("disk.smart")
	w.runUntil(repair.InService, "")
}

func TestAFaultUnderVerificationGetsTheWeakestRepairThatCouldDo(t *testing.T) {
	for subject, want := range map[string]string{"gpu0": "reboot", "gpu1": "reset gpu1"} {
		t.Run(subject, func(t *testing.T) {
			w := newWorld(t, everything())
			w.verifyLasts = time.Minute
			w.logFault("gpu0")
			w.runUntil(repair.Verifying, repair.Running)
			w.logFault(subject)
			w.runUntil(repair.InService, repair.CoolingDown)
			w.wantDone(drained + ", reset gpu0, " + want + ", verify")
		})
	}
}

func TestARebootThatLosesAPartKeepsItsSlot(t *testing.T) {
	for name, after := range map[string]func(w *world){
		"at once":         func(w *world) { w.runUntil(repair.Repairing, repair.Rebooting); w.run(10 * time.Second) },
		"in the cooldown": func(w *world) { w.runUntil(repair.InService, repair.CoolingDown) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, everything())
			w.logFault("/var")
			after(w)
			w.device("sda").broken = true
			w.runUntil(repair.Quarantined, repair.NeedsPart)
			w.run(2 * time.Hour)
			w.wantSlot(true)
		})
	}
}

func TestASlotThatAStateOnlyClaimsCoolsDown(t *testing.T) {
	w := newWorld(t, everything())
	w.restartAgentOn(`{"Repair": {"slot": {"held": true}}}`)
	w.runUntil(repair.InService, repair.CoolingDown)
	w.runUntil(repair.InService, "")
}

func TestTwoGroupsWithOneSubjectEachGetTheirReset(t *testing.T) {
	w := newWorld(t, everything())
	fault := []probes.Event{{At: w.now, Position: 1, Count: 1}}
	w.devices = []*device{
		{check: "fpga", subject: "sh", remedy: probes.RemedyReset, logged: fault},
		{check: "nic", subject: "sh", remedy: probes.RemedyReset, logged: fault},
	}
	w.runUntil(repair.InService, repair.CoolingDown)
	w.wantDone(drained + ", reset sh, reset sh, verify")
}

func TestARepairThatLeavesAFaultWithNoRemedyKeepsItsSlot(t *testing.T) {
	w := newWorld(t, everything())
	w.cfg.Verify = nil
	w.logFault("/var")
	w.runUntil(repair.Repairing, repair.Rebooting)
	w.device("host").broken = true
	w.run(3 * time.Hour)
	w.wantTaints("memory=Broken:NoSchedule")
	w.wantSlot(true)
	w.device("host").broken = false
	w.runUntil(repair.InService, repair.CoolingDown)
}
