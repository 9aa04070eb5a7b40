# Save it: proctor --completions fish > ~/.config/fish/completions/proctor.fish
function __proctor_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    for word in (proctor __complete $words[2..] "$typed" 2>/dev/null)
        if test "$word" = "<files>"
            __fish_complete_path "$typed"
        else
            printf '%s\n' $word
        end
    end
end
complete -c proctor -f -a '(__proctor_complete)'
