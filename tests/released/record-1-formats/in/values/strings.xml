<resources>
 <string name="a">Good night.</string>
 <string-array name="l">
  <item>Thank you.</item>
  <item>See you.</item>
 </string-array>
 <plurals name="p">
 <item quantity="one">One file</item>
 <item quantity="other">%d files</item></plurals>
</resources>
