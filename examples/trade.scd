// Trades phrases with breathmark over OSC, so that no MIDI loopback is needed. Evaluate this block, then run:
//
//     breathmark live --in none --osc-in 9001 --osc 57120 --answer
//
// Play with ~play.(pitch, velocity), where a velocity of 0 lets the key go. For a keyboard, evaluate ~keyboard.().
(
~breathmark = NetAddr("127.0.0.1", 9001);
~voices = (you: Array.newClear(128), answer: Array.newClear(128));

~sound = { |who, pitch, velocity|
    var voices = ~voices[who];
    voices[pitch] !? (_.release);
    voices[pitch] = if (velocity > 0) { Synth(\default, [freq: pitch.midicps, amp: velocity / 600]) };
};

~play = { |pitch, velocity|
    ~breathmark.sendMsg('/breathmark/note', pitch, velocity);
    ~sound.(\you, pitch, velocity);
};

~keyboard = {
    MIDIIn.connectAll;
    MIDIdef.noteOn(\down, { |velocity, pitch| ~play.(pitch, velocity) });
    MIDIdef.noteOff(\up, { |velocity, pitch| ~play.(pitch, 0) });
};

OSCdef(\answer, { |msg| ~sound.(\answer, msg[4], msg[5]) }, '/breathmark/answer');
OSCdef(\harmony, { |msg| "phrase in %, on %".format(msg[14], msg[15..]).postln }, '/breathmark/phrase_end');

s.boot;
)
