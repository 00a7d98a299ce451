// Plays a phrase with two hands through examples/trade.scd, and says what its server sounded in the pause.
// `.ci/checks/supercollider` runs it, with breathmark's port as the argument.
var meter, peak = 0, hold = { |pitch, velocity, seconds| fork { ~play.(pitch, velocity); seconds.wait; ~play.(pitch, 0) } };

s.addr = NetAddr("127.0.0.1", thisProcess.argv[1].asInteger);
"examples/trade.scd".load;
~breathmark = NetAddr("127.0.0.1", thisProcess.argv[0].asInteger);
OSCdef(\seen, { |msg| "answer % %".format(msg[4], msg[5]).postln }, '/breathmark/answer');
OSCdef(\peak, { |msg| peak = max(peak, msg[3]) }, '/reply');
s.doWhenBooted {
    [76, 76, 77, 79, 79, 77, 74, 72].do { |pitch, beat|
        hold.(pitch, 90, 0.35);
        if (beat.even) { [[48, 52, 55], [47, 50, 55]][(beat == 4).asInteger].do(hold.(_, 55, 0.7)) };
        0.4.wait;
    };
    // By now the player's own notes have died away.
    1.5.wait;
    meter = { SendPeakRMS.kr(In.ar(0)) }.play(addAction: \addToTail);
    6.wait;
    meter.free;
    2.wait;
    "sounded: %, left on: %".format(peak > 0.01, s.numSynths).postln;
    s.quit { 0.exit };
};
