# zsh completes only in its line editor, so this types the line into one and has every match inserted.
zmodload zsh/zpty
zpty editor zsh -f
zpty -w editor "fpath=(${(q)1}/zsh/site-functions \$fpath); autoload compinit; compinit -u -d ${(q)1}/zcompdump"
zpty -w editor "zstyle ':completion:*' completer _all_matches _complete; zstyle ':completion:*' insert true"
zpty -w editor 'show() { print -r -- "<""<$BUFFER>"">" }; zle -N show; bindkey "^T" show; print RE""ADY'
zpty -r editor output '*READY*'
zpty -wn editor "$2"$'\t\C-T'
zpty -r editor output '*<<*>>*'
print -r -- ${${${output##*<<}%%>>*}#${2% *}}
zpty -d editor
